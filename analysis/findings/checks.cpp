#include "analysis/findings/checks.hpp"

#include <algorithm>

#include "analysis/aggregates/totals.hpp"
#include "analysis/findings/standstills.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

// Each doubt_ function says why its topic cannot be judged, or gives an empty text.

std::string doubt_counter(const Track& track) {
  if (track.empty()) return "the preset counters was not recorded";
  const Nanos length = track.points().back().time - track.points().front().time;
  const bool is_enough = track.points().size() > readings_of_a_past && length >= shortest_growth + 4 * second;
  return is_enough ? "" : "the trace is too short to show a change";
}

std::string doubt_warm_up(std::string_view what, const Growth& growth) {
  return fmt::format("{} grew for {} with no calm time before, which may be warm-up", what,
                     format_duration(growth.period.length()));
}

std::string doubt_cpu(const Aggregates& process) {
  if (process.history.cores.empty())
    return process.cpu.samples == 0 ? "there are no CPU samples" : "the trace is too short to show a change";
  const auto rise = cpu_rise(process);
  if (!rise) return doubt_counter(process.history.cores);
  return fmt::format("it rose from {} to {} cores, {}", rounded(rise->before), rounded(rise->during),
                     is_spent_collecting(process, *rise)
                         ? "mostly for garbage collection"
                         : "but no one method of the app's accounts for that");
}

std::string doubt_memory(const Aggregates& process) {
  if (const auto growth = heap_growth(process)) return doubt_warm_up("the managed heap", *growth);
  if (const auto growth = native_growth(process)) return doubt_warm_up("native memory", *growth);
  if (const auto growth = uncollected_growth(process)) {
    return fmt::format(
        "the heap grew by {}, but too few full collections ran to tell whether that is garbage",
        size_of(growth->amount()));
  }
  return doubt_counter(process.history.working_set);
}

std::string doubt_timers(const Aggregates& process) {
  const auto growth = timer_growth(process);
  return growth ? doubt_warm_up("their number", *growth) : doubt_counter(process.history.timers);
}

std::string doubt_assemblies(const Aggregates& process) {
  const auto growth = assembly_growth(process);
  return growth ? doubt_warm_up("their number", *growth) : doubt_counter(process.history.assemblies);
}

// Of a figure that comes from /proc or the cgroup.
std::string doubt_system(const Aggregates& process, const Track& track) {
  if (track.empty()) {
    return process.history.working_set.empty() && process.history.system.threads.empty()
               ? "the preset counters was not recorded"
               : "the trace has nothing from the app's /proc, which a sidecar sees only in a shared PID "
                 "namespace";
  }
  const bool is_enough =
      track.points().back().time - track.points().front().time >= shortest_growth + 4 * second;
  return is_enough ? "" : "the trace is too short to show a change";
}

std::string doubt_threads(const Aggregates& process) {
  // Snapshots count the threads, where events only show their starts.
  if (const auto growth = parked_thread_growth(process)) return doubt_warm_up("their number", *growth);
  if (const Track& counted_threads = process.history.system.threads; !counted_threads.empty()) {
    const auto growth = thread_growth(process);
    return growth ? doubt_warm_up("their number", *growth) : doubt_system(process, counted_threads);
  }
  if (process.snapshots.count >= 3 && process.end - process.start >= 2 * shortest_growth) return "";
  if (const auto growth = thread_growth(process))
    return fmt::format("{} were started, and the trace does not show whether they ended",
                       counted(static_cast<uint64_t>(growth->amount()), "thread"));
  if (!process.pool.seen) return "no thread-pool events show that the starts of threads were recorded";
  return doubt_counter(process.history.new_thread_ids);
}

std::string doubt_allocation(const Aggregates& process) {
  return process.allocations.bytes > 0 ? "" : doubt_counter(process.history.allocation_rate);
}

std::string doubt_gc(const Aggregates& process) {
  const Track& rate = process.history.collection_rate;
  const bool is_known = process.gc.collections > 0 || (!rate.empty() && rate.sum() == 0);
  return is_known ? "" : "no collection was recorded";
}

std::string doubt_locks(const Aggregates& process) {
  const CounterTotal& counter = process.counters.lock_waits;
  // A few waits can fall between the starts of the two recordings.
  if (misses_lock_waits(process) && counter.total > process.locks.wait.count() + 5)
    return fmt::format("only {} of {} were recorded", grouped(process.locks.wait.count()),
                       counted(counter.total, "wait"));
  const auto is_stuck = [](const OpenWait& wait) { return wait.interval.length >= 3 * second; };
  if (std::ranges::any_of(process.locks.open, is_stuck))
    return "a thread was still waiting when the trace ended";
  return counter.observed > 0 || process.locks.wait.count() > 0 ? "" : "no wait was recorded or counted";
}

std::string doubt_pool(const Aggregates& process) {
  const Track& queued = process.history.queued_work;
  const bool is_known = process.pool.seen || (!queued.empty() && queued.highest() < 10);
  return is_known ? "" : "no thread-pool event was recorded";
}

std::string doubt_exceptions(const Aggregates& process) {
  const bool is_known = process.counters.throws.observed > 0 || process.exceptions.count > 0;
  return is_known ? "" : "none was recorded or counted";
}

std::string doubt_requests(const Aggregates& process) {
  return process.requests.routes.empty() ? "none was recorded" : "";
}

std::string doubt_jit(const Aggregates& process) {
  return process.jit.compile.count() > 0 || process.counters.is_native_aot ? "" : "none was recorded";
}

std::string doubt_finalizer(const Aggregates& process) {
  const std::vector<Track::Point>& times = process.snapshots.pool_threads.points();
  if (times.empty()) return "there is no snapshot of the threads";
  return times.back().time - times.front().time < shortest_standstill ? "the snapshots cover too short a time"
                                                                      : "";
}

std::string doubt_hangs(const Aggregates& process) {
  const std::vector<Standstill> standstills = find_standstills(process);
  if (standstills.empty()) return doubt_finalizer(process);
  const Standstill& first = standstills.front();
  return fmt::format("{} stood still{}, {}, but that may be how they wait for work",
                     counted(first.threads.size(), "thread"), in_method(first.place->method),
                     describe(first.place->awaited));
}

std::string doubt_descriptors(const Aggregates& process) {
  const auto growth = descriptor_growth(process);
  return growth ? doubt_warm_up("their number", *growth)
                : doubt_system(process, process.history.system.descriptors);
}

std::string doubt_throttling(const Aggregates& process) {
  const SystemHistory& system = process.history.system;
  if (const auto throttling = cpu_throttling(process))
    return fmt::format("it was throttled for the first {}, which may be warm-up",
                       format_duration(throttling->period.length()));
  if (!system.threads.empty() && !system.sees_cgroup) return "eventpiped could not read the app's cgroup";
  return system.sees_cgroup && system.core_limit == 0 ? "" : doubt_system(process, system.threads);
}

struct Topic {
  std::string_view name;
  std::string_view kinds;  // separated by spaces
  std::string (*doubt)(const Aggregates& process);
};

constexpr auto topics = std::to_array<Topic>({
    {"CPU use", "cpu_spike spinning_thread runaway_regex", doubt_cpu},
    {"memory growth", "memory_growth oom_kill static_collection growing_collection event_handler_leak",
     doubt_memory},
    {"timers", "timer_leak undisposed_timers", doubt_timers},
    {"assemblies", "assembly_leak", doubt_assemblies},
    {"threads", "thread_leak", doubt_threads},
    {"allocation", "allocation_storm large_object_churn top_allocator", doubt_allocation},
    {"garbage collection", "forced_gc long_gc_pause slow_suspension", doubt_gc},
    {"locks", "deadlock hot_lock", doubt_locks},
    {"thread pool", "thread_pool_starvation", doubt_pool},
    {"exceptions", "exception_storm", doubt_exceptions},
    {"requests", "slow_route slow_dependency n_plus_one error_burst connection_pool", doubt_requests},
    {"compilations", "jit_outlier", doubt_jit},
    {"finalizer", "blocked_finalizer", doubt_finalizer},
    {"other hangs", "hang", doubt_hangs},
    {"open descriptors", "descriptor_leak", doubt_descriptors},
    {"CPU throttling", "cpu_throttling", doubt_throttling},
});

}  // namespace

std::vector<Check> list_checks(const Aggregates& process, const Findings& findings) {
  std::vector<std::string_view> found;
  for (const Finding& finding : findings) {
    found.push_back(finding.kind);
    for (const Consequence& consequence : finding.consequences) found.push_back(consequence.kind);
  }
  std::vector<Check> checks;
  checks.reserve(topics.size());
  for (const Topic& topic : topics) {
    if (std::ranges::find_first_of(found, split(topic.kinds, ' ')) != found.end()) {
      checks.push_back({topic.name, Check::Verdict::found});
      continue;
    }
    std::string doubt = topic.doubt(process);
    const Check::Verdict verdict = doubt.empty() ? Check::Verdict::well : Check::Verdict::unjudged;
    checks.push_back({topic.name, verdict, std::move(doubt)});
  }
  return checks;
}

}  // namespace ep::report
