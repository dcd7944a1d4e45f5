#include <algorithm>

#include "analysis/aggregates/ranking.hpp"
#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

std::string describe_failures(const Route& route) {
  std::string text;
  if (!route.exception_type.empty())
    text = ", with " + type_display(route.exception_type) + in_method(route.exception_method);
  const auto failing = std::ranges::max_element(route.calls, {}, &RouteCalls::errors);
  if (failing != route.calls.end() && 2 * failing->errors >= route.errors)
    text += fmt::format("; {} to {} failed too", counted(failing->errors, "call"), failing->target);
  return text.empty() ? "; the trace shows no exception behind that" : text;
}

}  // namespace

Findings find_error_bursts(const Aggregates& process) {
  constexpr uint64_t fewest_errors = 10;
  constexpr double least_share = 0.1;
  constexpr Nanos cost_of_one = 100 * millisecond;
  Findings findings;
  for (const Route& route : process.requests.routes) {
    const Run run = longest_run(route.failures, 10 * second);
    const double requests = route.count.sum(run.period);
    if (run.count < fewest_errors || static_cast<double>(run.count) < least_share * requests) continue;
    findings.push_back(
        {.kind = "error_burst",
         .text = fmt::format("{} failed {} of {} in {}{}.", route.name, grouped(run.count),
                             counted(static_cast<uint64_t>(requests), "request"),
                             format_duration(run.period.length()), describe_failures(route)),
         .meaning = "These requests ended with a status of 500 or more.",
         .advice = "Read what the app says about them: `eventpiped logs --level warning`.",
         .next = route.exception_type.empty() ? record_next(process, "--preset exceptions")
                                              : profile_next(process, "exceptions", run.period.since),
         .culprit = route.exception_method.empty() ? route.name : as_in_source(route.exception_method),
         .period = run.period,
         .stack = route.exception_stack,
         .cost = cost_of(run.count, cost_of_one)});
  }
  keep_largest(findings, &Finding::cost, max_of_one_kind);
  return findings;
}

}  // namespace ep::report
