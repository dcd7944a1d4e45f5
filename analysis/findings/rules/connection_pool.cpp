#include <algorithm>

#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

using analysis::Call;

constexpr double least_connection_wait = 100 * millisecond;  // for each request
constexpr double least_connection_share = 0.4;
constexpr uint64_t fewest_waiting_requests = 8;

struct Shortage {
  const Route* route = nullptr;
  Period period;
  double requests = 0;
  double waited = 0;
};

std::optional<Shortage> shortage_of(const Aggregates& process, const Route& route) {
  const auto waits = std::ranges::find(route.calls, Call::Kind::connection, &RouteCalls::kind);
  if (waits == route.calls.end()) return std::nullopt;
  // Openings also fail, and take long, when the database cannot be reached.
  if (2 * waits->errors > waits->duration.count() && process.requests.pool_timeouts.type.empty())
    return std::nullopt;
  Track waiting(process.start, process.end);
  for (const auto& [time, waited] : waits->waited.points()) {
    const double requests = route.count.at(time);
    if (waited >= least_connection_wait * requests && waited >= least_connection_share * route.time.at(time))
      waiting.add(time, requests);
  }
  // A pool that fills at the app's start is slow for a moment too.
  const Run run = longest_run(waiting, 6 * second);
  if (run.count < fewest_waiting_requests || run.period.length() < 5 * second || waiting.points().size() < 3)
    return std::nullopt;
  const Shortage shortage{&route, run.period, route.count.sum(run.period), waits->waited.sum(run.period)};
  if (shortage.waited < least_connection_share * route.time.sum(run.period)) return std::nullopt;
  return shortage;
}

// The statement that ran longest in that time, if it can be what kept the connections.
std::string describe_busiest_statement(const Aggregates& process, const Period& period) {
  const RouteCalls* busiest = nullptr;
  double most = static_cast<double>(period.length()) / 2;
  for (const Route& route : process.requests.routes) {
    for (const RouteCalls& calls : route.calls) {
      if (calls.kind != Call::Kind::db || calls.waited.sum(period) <= most) continue;
      busiest = &calls;
      most = calls.waited.sum(period);
    }
  }
  return busiest == nullptr
             ? ""
             : fmt::format(", while the statement `{}` keeps the connections busy", busiest->target);
}

void describe_shortages(Finding& finding, const Aggregates& process, const std::vector<Shortage>& shortages) {
  const Shortage& worst = *std::ranges::max_element(shortages, {}, &Shortage::waited);
  const double time = worst.route->time.sum(worst.period);
  finding.text += fmt::format("{} takes {}, and {} of it waits for a connection{}", worst.route->name,
                              format_duration(cost_of(1, time / worst.requests)),
                              percent(std::min(worst.waited / time, 1.0)),
                              describe_busiest_statement(process, worst.period));
  finding.culprit = worst.route->name;
  for (const Shortage& shortage : shortages) {
    finding.other_methods.push_back(shortage.route->name);
    finding.period = {std::min(finding.period.since, shortage.period.since),
                      std::max(finding.period.until, shortage.period.until)};
    accumulate(finding.cost, cost_of(1, shortage.waited));
  }
}

}  // namespace

Findings find_exhausted_pool(const Aggregates& process) {
  std::vector<Shortage> shortages;
  for (const Route& route : process.requests.routes) {
    if (const auto shortage = shortage_of(process, route)) shortages.push_back(*shortage);
  }
  const PoolTimeouts& timeouts = process.requests.pool_timeouts;
  const bool timed_out = !timeouts.type.empty();
  if (shortages.empty() && !timed_out) return {};
  Finding finding{
      .kind = "connection_pool",
      .text = "The pool of database connections is exhausted: ",
      .meaning = timed_out ? "Every connection was in use, or was never given back."
                           : "Every connection was in use, or new ones are slow to open.",
      .advice =
          "Dispose of each connection as soon as its statement is done, and shorten long statements and "
          "transactions. Raise the pool's size only if the database has room.",
      .next = read_next(process, "report", "--format html -o report.html"),
      .culprit = as_in_source(timeouts.method),
      .confidence = timed_out ? Confidence::certain : Confidence::likely,
      .period = timeouts.period,
      .stack = timeouts.stack};
  if (!shortages.empty()) describe_shortages(finding, process, shortages);
  if (timed_out) {
    finding.text += fmt::format("{}waits for a connection timed out with {}{}", shortages.empty() ? "" : "; ",
                                type_display(timeouts.type), in_method(timeouts.method));
    accumulate(finding.cost, std::max(timeouts.period.length(), second));
    for (const Route& route : process.requests.routes) {
      if (route.exception_type == timeouts.type)
        finding.other_methods.push_back(as_in_source(route.exception_method));
    }
  }
  finding.text += '.';
  return {finding};
}

}  // namespace ep::report
