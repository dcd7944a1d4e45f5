#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/notes.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_starvation(const Aggregates& process) {
  const PoolSection& pool = process.pool;
  if (pool.worst_burst < 5) return {};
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
      .meaning = "Every worker was taken, so requests, timers and continuations waited in the queue.",
      .advice = pool.blocking_method.empty()
                    ? how_to_get_stacks(process, "waits")
                    : "Use await in place of .Wait(), .Result and other blocking calls, or give that work "
                      "a thread of its own.",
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
  // A thread spins for a moment before it blocks on a task, and a CPU sample may catch that.
  const Suspect suspect = pool.blockings == 0 ? Suspect()
                                              : seen_calling(Callee::task_wait, process,
                                                             with_past(finding.period, process.start));
  return {blame(std::move(finding), suspect, "blocked in", "the blocking call was not recorded")};
}

}  // namespace ep::report
