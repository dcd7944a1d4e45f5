#include <algorithm>

#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/notes.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/standstills.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

constexpr std::string_view starvation_meaning =
    "Every worker was taken, so requests, timers and continuations waited in the queue.";
constexpr std::string_view blocking_advice =
    "Use await in place of .Wait(), .Result and other blocking calls, or give that work a thread of its own.";

// Where most of the pool's threads were blocked in that time's snapshots, or null.
const ThreadPlace* blocking_place(const SnapshotSection& snapshots, const Period& period) {
  if (2 * snapshots.blocked_pool_threads.sum(period) < snapshots.pool_threads.sum(period)) return nullptr;
  const ThreadPlace* most = nullptr;
  for (const ThreadPlace& place : snapshots.places) {
    if (place.runner != Runner::pool || place.awaited == Awaited::nothing ||
        place.threads.highest(period) < 2)
      continue;
    if (most == nullptr || place.threads.sum(period) > most->threads.sum(period)) most = &place;
  }
  return most;
}

Finding blamed_on_place(Finding finding, const ThreadPlace& place) {
  finding.text +=
      fmt::format(", while up to {} were {}{}.",
                  counted(static_cast<uint64_t>(place.threads.highest(finding.period)), "work item"),
                  describe(place.awaited), in_method(place.method));
  finding.advice = blocking_advice;
  finding.culprit = as_in_source(place.method);
  finding.stack = place.stack;
  return finding;
}

// The longest run of snapshots in which work was queued while nearly all of the pool's threads were blocked.
Period longest_blockade(const Aggregates& process) {
  constexpr double least_queued = 10;
  const SnapshotSection& snapshots = process.snapshots;
  Period longest{0, 0};
  Timestamp since = never;
  for (const auto& [time, blocked] : snapshots.blocked_pool_threads.points()) {
    const bool is_blockade = time >= process.start && blocked >= 0.8 * snapshots.pool_threads.at(time) &&
                             process.history.queued_work.at(time) >= least_queued;
    since = is_blockade ? std::min(since, time) : never;
    if (is_blockade && time - since >= longest.length()) longest = {since, time + 1};
  }
  return longest;
}

// A pool that is at its limit, or that grows slowly, starves without adding many threads.
Findings starvation_without_growth(const Aggregates& process) {
  const Period period = longest_blockade(process);
  const ThreadPlace* place = blocking_place(process.snapshots, period);
  if (period.length() < shortest_standstill || place == nullptr) return {};
  Finding finding = blamed_on_place(
      {.kind = "thread_pool_starvation",
       .text = fmt::format(
           "The thread pool starved for at least {}: its queue reached {}", format_duration(period.length()),
           counted(static_cast<uint64_t>(process.history.queued_work.highest(period)), "item")),
       .meaning = std::string(starvation_meaning),
       .next = stacks_next(process),
       .period = period,
       .cost = period.length()},
      *place);
  finding.period.since = between_snapshots(process.snapshots, period.since);
  return {finding};
}

}  // namespace

Findings find_starvation(const Aggregates& process) {
  const PoolSection& pool = process.pool;
  if (pool.worst_burst < 5) return starvation_without_growth(process);
  std::string text =
      fmt::format("The thread pool starved: it had to add threads {}, reaching {}",
                  counted(pool.starvations + pool.blockings, "time"), counted(pool.peak_workers, "worker"));
  if (!pool.blocking_method.empty()) {
    text += fmt::format(", while work items were blocked for {} in {}", format_duration(pool.blocked),
                        as_in_source(pool.blocking_method));
  }
  Finding finding{
      .kind = "thread_pool_starvation",
      .text = text,
      .meaning = std::string(starvation_meaning),
      .advice =
          pool.blocking_method.empty() ? how_to_get_stacks(process, "waits") : std::string(blocking_advice),
      .next = pool.blocking_method.empty() ? stacks_next(process) : record_next(process, "--preset waits"),
      .culprit = as_in_source(pool.blocking_method),
      .period = around_peak(pool.added_series),
      .stack = pool.blocking_stack,
      .worst = pool.burst,
      .cost = std::max(pool.blocked, pool.burst.length)};
  if (!pool.blocking_method.empty()) {
    finding.text += ".";
    return {finding};
  }
  // The workers stay blocked for a while after the pool has last grown.
  const Period growing = finding.period;
  finding.period.until = std::min(growing.until, never - 5 * second) + 5 * second;
  if (const ThreadPlace* place = blocking_place(process.snapshots, finding.period))
    return {blamed_on_place(std::move(finding), *place)};
  finding.period = growing;
  // A thread spins for a moment before it blocks on a task, and a CPU sample may catch that.
  const Suspect suspect = pool.blockings == 0 ? Suspect()
                                              : seen_calling(Callee::task_wait, process,
                                                             with_past(finding.period, process.start));
  return {blame(std::move(finding), suspect, "blocked in", "the blocking call was not recorded")};
}

}  // namespace ep::report
