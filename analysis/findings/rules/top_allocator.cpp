#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/notes.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_top_allocators(const Aggregates& process) {
  Findings findings;
  const AllocationSection& all = process.allocations;
  // Allocations that were sampled for seconds at a time are evidence for other rules, and no verdict on an
  // app that always allocates much.
  if (all.observed < process.observed / 2 && !process.history.allocation_rate.empty()) return {};
  size_t found = 0;
  for (const AllocationSite& site : all.sites) {
    const auto bytes = static_cast<uint64_t>(site.bytes);
    const double rate = std::min(per_second(bytes, all.observed), 1e15);
    if (bytes < gibibyte || rate < 100 * mebibyte || ++found > max_of_one_kind) break;
    const Period period = around_peak(all.series);
    findings.push_back(
        {.kind = "top_allocator",
         .text = fmt::format("{} of {} was allocated{}: {} a second, {} of all allocation by {}.",
                             format_size(bytes), type_display(site.type), in_method(site.method),
                             format_size(static_cast<uint64_t>(rate)), percent(ratio(site.bytes, all.bytes)),
                             counted(all.samples, "sample")),
         .meaning = "The rate of allocation sets how often the collector stops the app.",
         .advice = site.method.empty()
                       ? how_to_get_stacks(process, "allocations")
                       : "Reuse the objects (ArrayPool, a cache), or use spans in place of copies.",
         .next = profile_next(process, "allocations", period.since),
         .culprit = site.method.empty() ? type_display(site.type) : as_in_source(site.method),
         .period = period,
         .stack = site.stack,
         .cost = site.bytes / 2});  // at about 2 GB a second
  }
  return findings;
}

}  // namespace ep::report
