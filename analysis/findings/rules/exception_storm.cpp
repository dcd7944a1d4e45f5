#include "analysis/aggregates/totals.hpp"
#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"

namespace ep::report {

Findings find_exception_storm(const Aggregates& process) {
  constexpr Nanos cost_of_one = 20 * microsecond;
  const CounterTotal all = all_exceptions(process);
  const bool steady = all.total >= 1000 && per_second(all.total, all.observed) >= 100;
  const auto rise = all.total >= 500 ? find_rise(process.history.throw_rate, 40, 5) : std::nullopt;
  if (!steady && !rise && all.peak_per_second < 1000) return {};
  Period period{process.start};
  if (rise || !steady)
    period = rise ? rise->period : Period{all.peak.start, all.peak.start + all.peak.length};
  if (!rise && (process.exceptions.is_scaled || !misses_exceptions(process)))
    period = around_peak(process.exceptions.series);

  const ExceptionSection& recorded = process.exceptions;
  const ExceptionKind top = recorded.kinds.empty() ? ExceptionKind{} : recorded.kinds.front();
  std::string which = "their types were not recorded";
  if (top.count > 0 && recorded.is_scaled) {
    which =
        fmt::format("by a sample of them, {} were {}{}",
                    percent(static_cast<double>(top.count) / static_cast<double>(recorded.count)),
                    type_display(top.type), top.method.empty() ? "" : ", chiefly" + in_method(top.method));
  } else if (top.count > 0) {
    which = fmt::format("{}{} were {}{}",
                        misses_exceptions(process)
                            ? fmt::format("of the {} that were recorded, ", grouped(recorded.count))
                            : "",
                        grouped(top.count), type_display(top.type),
                        top.method.empty() ? "" : ", chiefly" + in_method(top.method));
  }
  return {
      {.kind = "exception_storm",
       .text = fmt::format("{}{} were thrown, up to {} in one second; {}.",
                           recorded.is_scaled && !misses_exceptions(process) ? "About " : "",
                           counted(all.total, "exception"), grouped(all.peak_per_second), which),
       .meaning = "A throw is slow even when it is caught, and this many often hide a failing dependency.",
       .advice = top.count == 0
                     ? "Record the preset exceptions to see their types."
                     : fmt::format("Fix the cause (\"{}\"), or use a Try method where failure is expected.",
                                   top.message),
       .next = top.method.empty() ? record_next(process, "--preset exceptions")
                                  : profile_next(process, "exceptions", period.since),
       .culprit = top.method.empty() ? type_display(top.type) : as_in_source(top.method),
       .period = period,
       .stack = top.stack,
       .worst = all.peak,
       .cost = cost_of(all.total, cost_of_one)}};
}

}  // namespace ep::report
