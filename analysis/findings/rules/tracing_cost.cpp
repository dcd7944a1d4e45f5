#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"

namespace ep::report {

Findings find_tracing_cost(const Aggregates& process) {
  Findings findings;
  const Distribution& pauses = process.gc.other_pauses;
  if (pauses.count() >= 200 && ratio(pauses.total(), process.observed) >= 0.01) {
    findings.push_back(
        {.kind = "tracing_cost",
         .text =
             fmt::format("A sampling profiler stopped the app {}, for {} of the time.",
                         counted(pauses.count(), "time"), percent(ratio(pauses.total(), process.observed))),
         .meaning =
             "The runtime's sampler, which dotnet-trace turns on by default, suspends every thread about "
             "once a millisecond. The app was slower than it is untraced.",
         .advice = "Stop that tool, and sample with a `cpu` policy or `eventpiped record --cpu`.",
         .next = record_next(process, "--cpu"),
         .period = {process.start},
         .worst = pauses.longest(),
         .cost = pauses.total()});
  }
  const uint64_t walks = process.events_with_stacks;
  if (walks >= 100'000 && per_second(walks, process.observed) >= 20'000) {
    findings.push_back(
        {.kind = "tracing_cost",
         .text = fmt::format("Tracing walked {} stacks a second.", whole_per_second(walks, process.observed)),
         .meaning = "The thread that raises an event spends microseconds on its stack.",
         .advice = "Put the frequent events in a policy with `stacks: false`.",
         .next = read_next(process, "info"),
         .period = {process.start}});
  }
  return findings;
}

}  // namespace ep::report
