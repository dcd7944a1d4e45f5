#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_timer_leak(const Aggregates& process) {
  const auto growth = timer_growth(process);
  if (!growth || growth->may_be_warm_up()) return {};
  return {blame(
      {.kind = "timer_leak",
       .text = "Timers leak: active ones " + describe_count(*growth),
       .meaning = "Each keeps its callback's objects alive. A pending Task.Delay or timeout counts as one.",
       .advice = "Dispose each Timer and CancellationTokenSource, and cancel delays that lost a race.",
       .next = record_next(process, "--preset allocations"),
       .confidence = Confidence::likely,
       .period = growth->period,
       .cost = growth->period.length()},
      caller_of(Callee::timer, process, *growth), "created in",
      "the trace does not show which method creates them")};
}

}  // namespace ep::report
