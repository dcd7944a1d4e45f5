#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_slow_suspension(const Aggregates& process) {
  const GcSection& gc = process.gc;
  if (gc.suspend.max() < long_pause) return {};
  return {Finding{
      .kind = "slow_suspension",
      .text =
          fmt::format("Stopping the threads for a collection took up to {}; the collecting itself took at "
                      "most {}.",
                      format_duration(gc.suspend.max()), format_duration(gc.collect.max())),
      .meaning =
          "One thread was slow to stop while all the others stood still. A smaller heap will not help.",
      .advice = "Look for CPU throttling or an overloaded host, long native calls marked "
                "SuppressGCTransition, and very large array copies.",
      .next = record_next(process, "--preset gc --cpu"),
      .period = around_peak(gc.pause_series),
      .worst = gc.suspend.longest(),
      .cost = gc.suspend.total()}};
}

}  // namespace ep::report
