#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_large_object_churn(const Aggregates& process) {
  const Run run = longest_run(process.history.large_object_collections, 5 * second);
  if (run.count < 15 || run.period.length() < 5 * second || per_second(run.count, run.period.length()) < 0.75)
    return {};
  const Nanos paused = paused_in(process, run.period);
  return {
      blame({.kind = "large_object_churn",
             .text = fmt::format("Large objects caused {} in {}, with {} of pauses",
                                 counted(run.count, "full collection"), format_duration(run.period.length()),
                                 format_duration(paused)),
             .meaning = "An object of 85,000 bytes or more is freed only by a collection of the whole heap.",
             .advice = "Rent large buffers from ArrayPool, or stream the data in small pieces.",
             .next = record_next(process, "--preset allocations"),
             .period = run.period,
             .cost = paused},
            allocation_suspect(process, with_past(run.period, process.start), true), "allocated in",
            "the trace does not show the allocating method")};
}

}  // namespace ep::report
