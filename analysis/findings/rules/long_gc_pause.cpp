#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_gc_pauses(const Aggregates& process) {
  const GcSection& gc = process.gc;
  if (!has_long_pauses(process)) return {};
  const Episode episode = with_past(around_peak(gc.pause_series), process.start);
  Finding finding{
      .kind = "long_gc_pause",
      .text = fmt::format("Garbage collection stopped the app for up to {} ({}); {} took {} of the time",
                          format_duration(gc.collect.max()), gc.slowest_cause,
                          counted(gc.pause.count(), "pause"), percent(ratio(gc.pause.total(), gc.observed))),
      .meaning = fmt::format(
          "No managed code runs in a pause, which grows with the objects that survive. The heap reached {}.",
          format_size(static_cast<uint64_t>(gc.peak_heap))),
      .advice = gc.slowest_is_induced
                    ? "Remove the call to GC.Collect, or keep fewer objects alive."
                    : "Keep fewer objects alive and allocate less; the preset allocations shows where.",
      .next = record_next(process, gc.slowest_is_induced ? "--preset gc" : "--preset allocations"),
      .period = episode.period,
      .worst = gc.collect.longest(),
      .cost = gc.collect.total()};
  if (gc.slowest_is_induced) {
    return {blame(std::move(finding), caller_of(Callee::gc_collect, process, episode), "forced by",
                  "no sample shows the caller of GC.Collect")};
  }
  // The method that allocates most need not be the one whose objects survive.
  Suspect suspect = allocation_suspect(process, episode);
  suspect.confidence = Confidence::likely;
  return {blame(std::move(finding), suspect, "because of allocation in",
                "the trace does not show the allocating method")};
}

}  // namespace ep::report
