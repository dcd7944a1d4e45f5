#include "analysis/findings/symptoms.hpp"

#include <algorithm>

#include "analysis/findings/rules.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

constexpr double least_heap_growth = 24 * mebibyte;
constexpr double least_native_growth = 32 * mebibyte;
constexpr double least_memory_share = 0.25;

// Whether the pool finished far more work items, each of which was cheap or cost about what it had before.
bool is_more_traffic(const Aggregates& process, const Rise& rise, double cheap) {
  const double before = process.history.work_item_rate.mean(rise.past);
  const double during = process.history.work_item_rate.mean(rise.period);
  if (during == 0 || during < 1.4 * before) return false;
  return rise.during / during < cheap || (before >= 20 && rise.during / during < 2 * rise.before / before);
}

std::optional<Rise> rise_in_cores(const Track& cores) {
  const auto rise = find_rise(cores, 0.25, 1.5);
  // On a crowded host or under a small quota, even a loop that never ends gets only a part of a core.
  return rise ? rise : find_rise(cores, 0.12, 2);
}

// The compiling of a start can take as much CPU as the trouble after it, and so hide that. Compilations are
// timed by the clock, so their total is scaled to the CPU time that the samples show for them.
Track cores_apart_from_compiling(const Aggregates& process) {
  const Track& cores = process.history.cores;
  double sampled = 0;
  for (const ThreadGroup& group : process.thread_groups)
    sampled += static_cast<double>(group.time.cpu_in_other_uses);
  const double scale =
      std::min(sampled / std::max(static_cast<double>(process.jit.compile.total()), 1.0), 1.0);
  const Nanos step = std::max(cores.step(), second);
  Track rest(process.start, process.end);
  for (const auto& [time, used] : cores.points()) {
    const double compiling = scale * process.jit.series.sum({time, time + step}) / ratio(step, millisecond);
    rest.add(time, std::max(used - compiling, 0.0));
  }
  return rest;
}

double allocated_in(const History& history, const Period& period) {
  return history.allocation_rate.mean(period) * ratio(period.length(), second);
}

// The most that one of them took off the heap, as earlier collections had left it.
double freed_by_full_collections(const Aggregates& process, const Period& period) {
  const Series& sizes = process.gc.heap_series;
  double most = 0;
  for (const auto& [time, size] : process.history.heap_after_gc.points()) {
    const Period around{time - second, time + process.history.heap_after_gc.step()};
    if (!period.contains(time) || process.history.full_collections.sum(around) == 0) continue;
    const auto first = static_cast<size_t>((period.since - sizes.start()) / sizes.step());
    const auto last = static_cast<size_t>((time - sizes.start()) / sizes.step()) + 2;
    for (size_t at = first; at < std::min(last, sizes.values().size()); ++at)
      most = std::max(most, sizes.values()[at] - size);
  }
  return most;
}

// The heap's size after each collection. The counter fills in the time before and between them, though never
// above the next collection's size. After the last one, as much is taken to survive as did in that one.
Track surviving_heap(const Aggregates& process) {
  const History& history = process.history;
  const std::vector<Track::Point>& collected = history.heap_after_gc.points();
  const std::vector<Track::Point>& counted = history.heap_in_use.points();
  Track heap(process.start, process.end);
  auto reading = counted.begin();
  for (const auto& [time, size] : collected) {
    for (; reading != counted.end() && reading->time < time; ++reading)
      heap.lower(reading->time, std::min(reading->value, size));
    heap.lower(time, size);
  }
  if (collected.empty() || counted.empty()) return heap;

  const Track::Point last = collected.back();
  const Track::Point earlier = collected.size() > 1 ? *(collected.end() - 2) : counted.front();
  const double allocated = allocated_in(history, {earlier.time, last.time});
  const double survival = allocated == 0 ? 0 : std::clamp((last.value - earlier.value) / allocated, 0.0, 1.0);
  for (; reading != counted.end(); ++reading) {
    const double estimate = last.value + survival * allocated_in(history, {last.time, reading->time});
    heap.lower(reading->time, std::min(reading->value, estimate));
  }
  return heap;
}

// Snapshots are too far apart for find_growth(). This is the last stretch in which each showed more threads
// than the one before.
std::optional<ParkedGrowth> latest_climb(const SnapshotSection& snapshots, const ThreadPlace& place) {
  const std::vector<Track::Point>& times = snapshots.pool_threads.points();
  const auto count_at = [&](size_t index) {
    return place.threads.highest({times[index].time, times[index].time + place.threads.step()});
  };
  // Between two close snapshots a slow leak may add nothing.
  const auto climbs_to = [&](size_t index) {
    const bool is_close = times[index].time - times[index - 1].time < 3 * second;
    return is_close ? count_at(index) >= count_at(index - 1) : count_at(index) > count_at(index - 1);
  };
  const size_t last = times.size() - 1;
  size_t first = last;
  while (first > 0 && climbs_to(first)) --first;
  ParkedGrowth growth{{with_past({times[first].time, times[last].time}, times.front().time), count_at(first),
                       count_at(last), first > 0},
                      &place};
  // One or two steps up may be a pool of threads that has been started. A leak keeps its pace.
  if (last - first < 3) return std::nullopt;
  size_t late = last - 1;
  while (late > first && times[last].time - times[late].time < 3 * second) --late;
  const double late_rate = (growth.to - count_at(late)) / ratio(times[last].time - times[late].time, second);
  if (late_rate < growth.rate() / 3) return std::nullopt;
  return growth;
}

Track without_pool_workers(const Aggregates& process) {
  const Series& workers = process.pool.worker_series;
  const std::vector<double>& counts = workers.values();
  // A step without a pool event has 0, and the count from before it still holds.
  const auto first = std::ranges::find_if(counts, [](double count) { return count > 0; });
  double in_pool = first == counts.end() ? 0 : *first;
  size_t step = 0;
  Track others(process.start, process.end);
  for (const auto& [time, threads] : process.history.system.threads.points()) {
    for (; step < counts.size() && workers.start() + static_cast<Nanos>(step) * workers.step() <= time;
         ++step) {
      if (counts[step] > 0) in_pool = counts[step];
    }
    others.lower(time, std::max(threads - in_pool, 0.0));
  }
  return others;
}

}  // namespace

std::optional<Rise> cpu_rise(const Aggregates& process) {
  constexpr double cheap_seconds = 0.0005;
  auto rise = rise_in_cores(process.history.cores);
  if (!rise) rise = rise_in_cores(cores_apart_from_compiling(process));
  return rise && !is_more_traffic(process, *rise, cheap_seconds) ? rise : std::nullopt;
}

std::optional<Rise> allocation_rise(const Aggregates& process) {
  const auto rise = find_rise(process.history.allocation_rate, 100 * mebibyte, 4);
  return rise && !is_more_traffic(process, *rise, 64 * kibibyte) ? rise : std::nullopt;
}

std::optional<Growth> heap_growth(const Aggregates& process) {
  const History& history = process.history;
  const Track heap = surviving_heap(process);
  const auto growth = find_growth(heap, least_heap_growth, least_memory_share);
  if (!growth) return std::nullopt;
  const Period& period = growth->period;
  const bool is_current = process.end - period.until <= std::max(10 * second, period.length() / 3);
  const double measured = heap.at(history.heap_after_gc.points().back().time) - growth->from;
  // The runtime collects ever more rarely while everything survives.
  const bool is_mostly_measured =
      measured >= growth->amount() * (history.collections.sum(period) >= 2 ? 0.2 : 0.5);
  // What grew since a full collection that freed much may be freed by the next one.
  if (period.length() < minute && freed_by_full_collections(process, period) >= 0.08 * growth->amount())
    return std::nullopt;
  // A busy app always promotes a little garbage, which stays until the next full collection.
  const bool may_be_garbage = history.full_collections.sum({period.since + period.length() / 2}) == 0 &&
                              growth->amount() < 0.05 * allocated_in(history, period);
  return is_current && is_mostly_measured && !may_be_garbage ? growth : std::nullopt;
}

std::optional<Growth> uncollected_growth(const Aggregates& process) {
  return find_growth(process.history.heap_in_use, least_heap_growth, least_memory_share);
}

std::optional<Growth> native_growth(const Aggregates& process) {
  const History& history = process.history;
  Track native(process.start, process.end);
  for (const auto& [time, bytes] : history.working_set.points()) {
    // The committed size is that of the last collection, and the heap may have grown past it since.
    const double managed = std::max(history.heap_committed.at(time), history.heap_in_use.at(time));
    native.lower(time, std::max(bytes - managed, 0.0));
  }
  const auto growth = find_growth(native, least_native_growth, least_memory_share);
  if (!growth) return std::nullopt;
  // The difference also grows when the heap shrinks, or when its pages are touched for the first time.
  const auto change_in = [&](const Track& level) {
    return level.at(growth->period.until) - level.at(growth->period.since);
  };
  const bool is_native = change_in(history.working_set) >= 0.8 * growth->amount() &&
                         change_in(history.heap_in_use) < 4 * growth->amount();
  return is_native ? growth : std::nullopt;
}

std::optional<Growth> timer_growth(const Aggregates& process) {
  return find_growth(process.history.timers, 100, 1);
}

std::optional<Growth> assembly_growth(const Aggregates& process) {
  return find_growth(process.history.assemblies, 30, 0.1);
}

std::optional<Growth> thread_growth(const Aggregates& process) {
  const Track& counted = process.history.system.threads;
  return find_growth(counted.empty() ? process.history.new_thread_ids : without_pool_workers(process), 30,
                     0.5);
}

std::optional<Growth> descriptor_growth(const Aggregates& process) {
  return find_growth(process.history.system.descriptors, 100, 0.25);
}

std::optional<Throttling> cpu_throttling(const Aggregates& process) {
  constexpr double least_share = 0.25;
  constexpr Nanos longest_dip = 3 * second;
  const SystemHistory& system = process.history.system;
  const std::vector<Track::Point>& points = system.throttled.points();
  Period longest{0, 0};
  std::optional<Period> run;
  for (size_t at = 0; at < points.size(); ++at) {
    if (points[at].value < least_share) continue;
    const bool goes_on = run && points[at].time - run->until <= longest_dip;
    run = {goes_on ? run->since : points[at].time,
           at + 1 < points.size() ? points[at + 1].time : system.read_at};
    if (run->length() > longest.length()) longest = *run;
  }
  if (longest.length() < shortest_rise) return std::nullopt;
  // An app that starts under a small quota is throttled until its code has been compiled.
  const double seconds_run = system.cores.mean(longest) * ratio(longest.length(), second);
  const bool is_compiling = process.jit.series.sum(longest) / 1000 > seconds_run / 3;
  const bool is_from_start = longest.since == points.front().time && longest.length() < minute;
  const bool is_brief = longest.until < system.read_at || longest.length() < 15 * second;
  return Throttling{with_past(longest, process.start), is_from_start && (is_compiling || is_brief)};
}

bool was_oom_killed(const Aggregates& process) {
  return process.exit && process.exit->oom_kill != analysis::OomKill::no;
}

std::optional<ParkedGrowth> parked_thread_growth(const Aggregates& process) {
  constexpr size_t least_threads = 15;
  const SnapshotSection& snapshots = process.snapshots;
  for (const SnapshotSection::Group& group : snapshots.groups) {
    const ThreadPlace& place = snapshots.places[group.place];
    if (place.runner != Runner::own_thread || group.threads < least_threads) continue;
    const auto growth = latest_climb(snapshots, place);
    if (growth && growth->amount() >= std::max<double>(least_threads, growth->from / 2) &&
        growth->period.length() >= shortest_growth)
      return growth;
  }
  return std::nullopt;
}

bool has_long_pauses(const Aggregates& process) {
  const GcSection& gc = process.gc;
  if (gc.collect.max() >= long_pause) return true;
  if (gc.collect.total() < second) return false;
  if (ratio(gc.collect.total(), gc.observed) >= 0.25) return true;
  const Episode episode = with_past(around_peak(gc.pause_series), process.start);
  const auto share_of = [&](const Period& period) {
    return ratio(paused_in(process, period), period.length());
  };
  return gc.collect.max() >= long_pause / 2 && episode.period.length() >= shortest_rise &&
         episode.past.length() >= 4 * second && share_of(episode.period) >= 0.1 &&
         share_of(episode.past) < share_of(episode.period) / 5;
}

bool is_spent_collecting(const Aggregates& process, const Rise& cpu) {
  return has_long_pauses(process) && ratio(paused_in(process, cpu.period), second) >= cpu.excess() / 2;
}

Nanos paused_in(const Aggregates& process, const Period& period) {
  // A pause begins a little before its collection does.
  const Period widened{period.since - process.gc.pause_series.step(), period.until};
  return static_cast<Nanos>(std::min(process.gc.pause_series.sum(widened) * millisecond, 1e18));
}

}  // namespace ep::report
