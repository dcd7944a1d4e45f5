#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_forced_collections(const Aggregates& process) {
  const Run run = longest_run(process.history.forced_collections, 10 * second);
  if (run.count < 5 || per_second(run.count, run.period.length()) < 0.1) return {};
  const Nanos paused = paused_in(process, run.period);
  return {blame(
      {.kind = "forced_gc",
       .text = fmt::format("GC.Collect forced {} in {}, with {} of pauses", counted(run.count, "collection"),
                           format_duration(run.period.length()), format_duration(paused)),
       .meaning = "Each stops every thread, and moves young objects to older generations too early.",
       .advice = "Remove the call. GC.GetTotalMemory(true) and GC.AddMemoryPressure force collections too.",
       .next = record_next(process, "--preset gc"),
       .period = run.period,
       .cost = paused},
      caller_of(Callee::gc_collect, process, with_past(run.period, process.start)), "called by",
      "no sample shows the caller")};
}

}  // namespace ep::report
