#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_allocation_storm(const Aggregates& process) {
  const auto rise = allocation_rise(process);
  if (!rise) return {};
  const auto collections = static_cast<uint64_t>(process.history.collections.sum(rise->period));
  return {blame({.kind = "allocation_storm",
                 .text = fmt::format("Allocation rose from {} to {} a second for {}", size_of(rise->before),
                                     size_of(rise->during), format_duration(rise->period.length())),
                 .meaning = fmt::format("In that time the trace has {}, with {} of pauses.",
                                        counted(collections, "collection"),
                                        format_duration(paused_in(process, rise->period))),
                 .advice = "Reuse the objects (ArrayPool, a cache), or use spans in place of copies.",
                 .next = record_next(process, "--preset allocations"),
                 .period = rise->period,
                 .cost = cost_of(1, rise->excess() / 2)},  // at about 2 GB a second
                allocation_suspect(process, *rise), "in", "the trace does not show the allocating method")};
}

}  // namespace ep::report
