#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_thread_leak(const Aggregates& process) {
  const auto growth = thread_growth(process);
  if (!growth || growth->may_be_warm_up()) return {};
  // The end of a thread is not recorded. Its id is freed by a collection, so without any the ids rise anyway.
  const Period& period = growth->period;
  if (process.history.collections.sum({period.since + period.length() / 4, period.until - 2 * second}) < 2)
    return {};
  return {
      blame({.kind = "thread_leak",
             .text = fmt::format("Threads leak: {} were started in {} ({} a second) and do not seem to end",
                                 grouped(static_cast<uint64_t>(growth->amount())),
                                 format_duration(period.length()), rounded(growth->rate())),
             .meaning = "Collections ran, yet no new thread took over the id of one that had ended.",
             .advice = "Find where the threads stand, and give them a way to end.",
             .next = stacks_next(process),
             .confidence = Confidence::likely,
             .period = period,
             .cost = period.length()},
            caller_of(Callee::thread_start, process, *growth), "started by",
            "the trace does not show which method starts them")};
}

}  // namespace ep::report
