#include "analysis/aggregates/ranking.hpp"
#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_n_plus_one(const Aggregates& process) {
  constexpr uint64_t fewest_requests = 5;
  Findings findings;
  for (const Route& route : process.requests.routes) {
    for (const RouteCalls& calls : route.calls) {
      // Without trace ids, a request is also given the statements of others that ran beside it.
      const uint64_t needed = process.requests.has_guessed_calls
                                  ? static_cast<uint64_t>(route.count.sum(calls.repeating) / 4)
                                  : 0;
      if (calls.kind != analysis::Call::Kind::db || !lowercase(calls.target).starts_with("select") ||
          calls.repeating_requests < std::max(fewest_requests, needed))
        continue;
      const uint64_t each = (calls.repeated_calls + calls.repeating_requests / 2) / calls.repeating_requests;
      findings.push_back(
          {.kind = "n_plus_one",
           .text =
               fmt::format("N+1 queries: {} runs the statement `{}` {} times for each request, in {} of {}.",
                           route.name, calls.target, grouped(each), grouped(calls.repeating_requests),
                           counted(route.duration.count(), "request")),
           .meaning = fmt::format("Each takes {} on average, and their number probably grows with the data.",
                                  format_duration(calls.duration.average())),
           .advice = "Fetch the rows in one statement: a join, Include, or a list of keys.",
           .next = read_next(process, "report", "--format html -o report.html"),
           .culprit = route.name,
           .confidence = process.requests.has_guessed_calls ? Confidence::likely : Confidence::certain,
           .period = calls.repeating,
           .cost = cost_of(calls.repeated_calls, static_cast<double>(calls.duration.average()))});
    }
  }
  keep_largest(findings, &Finding::cost, max_of_one_kind);
  return findings;
}

}  // namespace ep::report
