#include "analysis/findings/baseline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/aggregates/flame.hpp"
#include "analysis/aggregates/totals.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

using Reading = std::optional<double>;  // nothing when the run cannot tell

struct Measure {
  std::string_view key;
  std::string_view label;
  std::string_view unit;
  double floor;
  Reading (*read)(const ProcessReport&);
};

Reading percentile_ms(const Distribution& lengths, unsigned percent) {
  // With fewer than 200 values, the 99th percentile is just the longest or second longest one.
  const uint64_t needed = percent > 50 ? 200 : 1;
  return lengths.count() < needed ? Reading{} : ratio(lengths.percentile(percent), millisecond);
}

Reading max_ms(const Distribution& lengths) {
  return lengths.count() == 0 ? Reading{} : ratio(lengths.max(), millisecond);
}

double rate_of(uint64_t count, Nanos time) {
  return ratio(static_cast<int64_t>(count), time) * second;
}

// A healthy run may have no pause, lock wait or exception at all, so for those rates none means zero.
// clang-format off
constexpr auto measures = std::to_array<Measure>({
    {"cpu", "CPU use", "cores", 0.25, [](const ProcessReport& p) {
       return p.cpu.samples == 0 ? Reading{} : ratio(p.cpu.profile.total, p.cpu.observed); }},
    {"gc_paused", "Time paused for GC", "ms/s", 50, [](const ProcessReport& p) -> Reading {
       return 1000 * ratio(p.gc.pause.total(), p.gc.observed); }},
    {"gc_collect_p50", "GC: collecting, median", "ms", 10, [](const ProcessReport& p) { return percentile_ms(p.gc.collect, 50); }},
    {"gc_collect_p99", "GC: collecting, p99", "ms", 50, [](const ProcessReport& p) { return percentile_ms(p.gc.collect, 99); }},
    {"gc_collect_max", "GC: collecting, longest", "ms", 200, [](const ProcessReport& p) { return max_ms(p.gc.collect); }},
    {"gc_suspend_p50", "GC: suspending threads, median", "ms", 10, [](const ProcessReport& p) { return percentile_ms(p.gc.suspend, 50); }},
    {"gc_suspend_p99", "GC: suspending threads, p99", "ms", 50, [](const ProcessReport& p) { return percentile_ms(p.gc.suspend, 99); }},
    {"gc_suspend_max", "GC: suspending threads, longest", "ms", 200, [](const ProcessReport& p) { return max_ms(p.gc.suspend); }},
    {"allocation", "Allocation", "MiB/s", 50, [](const ProcessReport& p) {
       const AllocationSection& all = p.allocations;
       return all.bytes == 0 ? Reading{} : rate_of(static_cast<uint64_t>(all.bytes), all.observed) / mebibyte; }},
    {"lock_waiting", "Time waiting for locks", "ms/s", 100, [](const ProcessReport& p) -> Reading {
       return 1000 * ratio(p.locks.wait.total(), p.locks.observed); }},
    {"lock_wait_p50", "Lock wait, median", "ms", 20, [](const ProcessReport& p) {
       return p.locks.wait.count() < 10 ? Reading{} : percentile_ms(p.locks.wait, 50); }},
    {"lock_wait_p99", "Lock wait, p99", "ms", 50, [](const ProcessReport& p) { return percentile_ms(p.locks.wait, 99); }},
    {"pool_starvation", "Threads added to a starved pool in 10 s", "threads", 4, [](const ProcessReport& p) -> Reading {
       return static_cast<double>(p.pool.worst_burst); }},
    {"exceptions", "Exceptions", "/s", 20, [](const ProcessReport& p) -> Reading {
       return rate_of(all_exceptions(p).total, all_exceptions(p).observed); }},
    {"jit_p99", "Compiling a method, p99", "ms", 50, [](const ProcessReport& p) { return percentile_ms(p.jit.compile, 99); }},
    {"jit_max", "Compiling a method, longest", "ms", 500, [](const ProcessReport& p) { return max_ms(p.jit.compile); }},
    {"startup", "Start to first finished request", "ms", 250, [](const ProcessReport& p) {
       return p.startup && p.startup->served_request ? ratio(p.startup->length, millisecond) : Reading{}; }},
});
// clang-format on

Reading median_of(std::vector<double> values) {
  if (values.empty()) return {};
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

Change::Verdict verdict_of(double before, double after, double floor) {
  const double needed = std::max(floor, before * significant_change);
  if (after - before > needed) return Change::Verdict::worse;
  return before - after > needed ? Change::Verdict::better : Change::Verdict::same;
}

FlameGraph cpu_difference(const Runs& before, const Runs& after) {
  FlameSum merged;
  for (const auto& [runs, field] :
       {std::pair{&after, &FlameNode::total}, std::pair{&before, &FlameNode::baseline}}) {
    std::vector<uint32_t> places;
    for (const FlameNode& node : runs->merged.cpu()) {
      const uint32_t place = places.empty() ? 0 : merged.child(places[node.parent], node.name, node.owner);
      places.push_back(place);
      merged[place].samples += node.samples;
      merged[place].*field =
          static_cast<Nanos>(std::min(ratio(node.total, runs->merged.cpu_observed), 1e6) * second);
    }
  }
  if (merged[0].total == 0 || merged[0].baseline == 0) return {};
  return merged.take();
}

std::vector<GrownSite> grown_allocation_sites(const Runs& before, const Runs& after) {
  std::map<std::pair<std::string, std::string>, GrownSite> sites;
  for (const auto& [runs, field] :
       {std::pair{&after, &GrownSite::after}, std::pair{&before, &GrownSite::before}}) {
    const Nanos observed = runs->merged.allocations_observed;
    if (observed == 0) return {};
    for (const auto& [key, row] : runs->merged.allocations) {
      GrownSite& entry = sites.try_emplace(key, GrownSite{key.first, key.second}).first->second;
      entry.*field = ratio(row.amount, observed) * second;
    }
  }
  std::vector<GrownSite> grown;
  for (const auto& [key, site] : sites) {
    if (verdict_of(site.before, site.after, 0) == Change::Verdict::worse) grown.push_back(site);
  }
  std::ranges::stable_sort(grown, {}, [](const GrownSite& site) { return site.before - site.after; });
  return grown;
}

// The median durations of the routes that both sides served often enough.
void compare_routes(const Runs& before, const Runs& after, std::vector<Change>& changes) {
  constexpr uint64_t fewest_requests = 10;
  constexpr double floor_ms = 20;
  std::map<std::string_view, std::pair<Distribution, Distribution>> routes;
  for (const auto& [name, route] : before.merged.routes) routes[name].first = route.duration;
  for (const auto& [name, route] : after.merged.routes) routes[name].second = route.duration;
  for (const auto& [name, sides] : routes) {
    if (std::min(sides.first.count(), sides.second.count()) < fewest_requests) continue;
    const double old_value = ratio(sides.first.percentile(50), millisecond);
    const double new_value = ratio(sides.second.percentile(50), millisecond);
    changes.push_back({"route_p50", fmt::format("{}, median", name), "ms", old_value, new_value, floor_ms,
                       verdict_of(old_value, new_value, floor_ms)});
  }
}

Comparison compare_runs(const std::string& name, const Runs& before, const Runs& after) {
  Comparison comparison{
      .name = name, .runs = after.merged.processes, .baseline_runs = before.merged.processes};
  for (size_t index = 0; index < measures.size(); ++index) {
    const Measure& measure = measures.at(index);
    const Reading old_value = median_of(before.readings.at(index));
    const Reading new_value = median_of(after.readings.at(index));
    if (!old_value || !new_value || (*old_value == 0 && *new_value == 0)) continue;
    const Change::Verdict verdict = verdict_of(*old_value, *new_value, measure.floor);
    comparison.changes.push_back({measure.key, std::string(measure.label), measure.unit, *old_value,
                                  *new_value, measure.floor, verdict});
  }
  const auto is_one_sided = [](const Change& change) {
    return change.verdict != Change::Verdict::same && (change.before == 0 || change.after == 0);
  };
  if (std::ranges::any_of(comparison.changes, is_one_sided)) {
    comparison.notes.emplace_back(
        "A 0 can also mean that those events were not recorded. Check that both sides have the same "
        "presets.");
  }
  compare_routes(before, after, comparison.changes);
  std::ranges::stable_sort(comparison.changes, {}, &Change::verdict);
  comparison.cpu = cpu_difference(before, after);
  comparison.allocations = grown_allocation_sites(before, after);
  return comparison;
}

}  // namespace

void Runs::add(const ProcessReport& process) {
  merged.add(process);
  readings.resize(measures.size());
  for (size_t index = 0; index < measures.size(); ++index) {
    if (const Reading value = measures.at(index).read(process)) readings[index].push_back(*value);
  }
}

size_t Baseline::regressions() const {
  size_t count = 0;
  for (const Comparison& comparison : comparisons)
    count +=
        static_cast<size_t>(std::ranges::count(comparison.changes, Change::Verdict::worse, &Change::verdict));
  return count;
}

Baseline compare(const RunsByName& old_runs, const RunsByName& new_runs) {
  Baseline baseline;
  if (old_runs.size() == 1 && new_runs.size() == 1) {
    const auto& [name, runs] = *new_runs.begin();
    baseline.comparisons.push_back(compare_runs(name, old_runs.begin()->second, runs));
    return baseline;
  }
  for (const auto& [name, runs] : new_runs) {
    if (const auto old = old_runs.find(name); old != old_runs.end()) {
      baseline.comparisons.push_back(compare_runs(name, old->second, runs));
    } else {
      baseline.unpaired.push_back(name);
    }
  }
  for (const auto& [name, runs] : old_runs) {
    if (!new_runs.contains(name)) baseline.unpaired.push_back(name);
  }
  return baseline;
}

}  // namespace ep::report
