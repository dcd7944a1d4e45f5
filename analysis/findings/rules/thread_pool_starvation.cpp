#include "analysis/findings/notes.hpp"
#include "analysis/findings/rules.hpp"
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
                        pool.blocking_method);
  } else {
    text += "; the blocking call was not recorded";
  }
  return {Finding{
      .kind = "thread_pool_starvation",
      .text = text + ".",
      .meaning = "Every worker was taken, so requests, timers and continuations waited in the queue.",
      .advice = pool.blocking_method.empty()
                    ? how_to_get_stacks(process, "waits")
                    : "Use await in place of .Wait(), .Result and other blocking calls, or give that work "
                      "a thread of its own.",
      .stack = pool.blocking_stack,
      .worst = pool.burst,
      .cost = std::max(pool.blocked, pool.burst.length)}};
}

}  // namespace ep::report
