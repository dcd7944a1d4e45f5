#include <algorithm>

#include "analysis/aggregates/ranking.hpp"
#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

constexpr double least_slowdown = 100 * millisecond;
constexpr double least_slowdown_factor = 3;
// Without a faster past, a route is judged only if it takes this long, and only if a call is the cause.
constexpr double slow_by_itself = 250 * millisecond;
constexpr double fewest_slow_requests = 8;

// For each request of the period.
double per_request(const Route& route, const Track& amount, const Period& period) {
  const double requests = route.count.sum(period);
  return requests == 0 ? 0 : amount.sum(period) / requests;
}

Track mean_durations(const Aggregates& process, const Route& route) {
  Track means(process.start, process.end);
  auto requests = route.count.points().begin();
  for (const auto& [time, total] : route.time.points()) means.average(time, total / (requests++)->value);
  return means;
}

// The longest time in which the route was slow, whatever it had been before.
std::optional<Episode> slow_stretch(const Aggregates& process, const Track& means) {
  Period longest{0, 0};
  Timestamp since = never;
  int fast_in_a_row = 0;
  for (const auto& [time, mean] : means.points()) {
    fast_in_a_row = mean < slow_by_itself ? fast_in_a_row + 1 : 0;
    if (fast_in_a_row > 1) since = never;
    if (fast_in_a_row > 0) continue;
    since = std::min(since, time);
    if (time + means.step() - since > longest.length()) longest = {since, time + means.step()};
  }
  if (longest.length() < 5 * second) return std::nullopt;
  return with_past(longest, process.start);
}

std::string describe_call(const RouteCalls& calls) {
  return calls.kind == analysis::Call::Kind::db ? fmt::format("the statement `{}`", calls.target)
                                                : calls.target;
}

void blame_call(Finding& finding, const Aggregates& process, const RouteCalls& calls, double share) {
  finding.kind = "slow_dependency";
  finding.text +=
      fmt::format("; {} of it waits for {}.", percent(std::min(share, 1.0)), describe_call(calls));
  finding.meaning = "The time passes outside this process, or in waiting for a connection.";
  constexpr auto advice =
      std::to_array({"Look at that service. A timeout on the call limits the damage.",
                     "Look at the statement's plan, and at locks and load in the database.",
                     "Check that the database can be reached, and that it accepts more connections."});
  finding.advice = advice.at(static_cast<size_t>(calls.kind));
  finding.next = read_next(process, "report", "--format html -o report.html");
  if (process.requests.has_guessed_calls) finding.confidence = Confidence::likely;
}

// Names the part of the route's own time that has half of the increase.
std::string describe_own_time(const Route& route, const Episode& episode, double increase) {
  for (size_t index = 0; index < request_part_count; ++index) {
    const Track& part = route.parts.at(index);
    if (per_request(route, part, episode.period) - per_request(route, part, episode.past) < increase / 2)
      continue;
    const double share = part.sum(episode.period) / route.time.sum(episode.period);
    return fmt::format("; about {} of it {}.", percent(std::min(share, 1.0)),
                       request_part_names.at(index).predicate);
  }
  return "; no one HTTP call or SQL statement accounts for that.";
}

void blame_process(Finding& finding, const Aggregates& process) {
  finding.meaning = "The time goes on the app's own code, on waiting, or on calls that are not recorded.";
  finding.advice = "Look at where the threads stand while the route is slow.";
  finding.next = stacks_next(process);
}

std::optional<Finding> judge_route(const Aggregates& process, const Route& route) {
  const Track means = mean_durations(process, route);
  const std::optional<Rise> rise = find_rise(means, least_slowdown, least_slowdown_factor);
  const std::optional<Episode> episode = rise ? std::optional<Episode>(*rise) : slow_stretch(process, means);
  if (!episode || route.count.sum(episode->period) < fewest_slow_requests) return std::nullopt;
  const Period period = episode->period;
  const double during = per_request(route, route.time, period);
  const double earlier = rise ? rise->before : per_request(route, route.time, episode->past);
  const bool got_slower = earlier > 0 && during >= least_slowdown_factor * earlier;
  const double before = got_slower ? earlier : 0;
  const auto shown = [](double length) {
    return format_duration(static_cast<Nanos>(std::min(length, 1e18)));
  };
  Finding finding{.kind = "slow_route",
                  .text = got_slower
                              ? fmt::format("{} went from {} to {}", route.name, shown(before), shown(during))
                              : fmt::format("{} takes {}", route.name, shown(during)),
                  .culprit = route.name,
                  .period = period,
                  .worst = route.duration.longest(),
                  .cost = cost_of(static_cast<uint64_t>(route.count.sum(period)), during - before)};

  const auto added_by = [&](const RouteCalls& calls) {
    return per_request(route, calls.waited, period) -
           (got_slower ? per_request(route, calls.waited, episode->past) : 0);
  };
  const auto top = std::ranges::max_element(route.calls, {}, added_by);
  if (top != route.calls.end() && added_by(*top) >= (got_slower ? 0.5 : 0.7) * (during - before)) {
    blame_call(finding, process, *top, per_request(route, top->waited, period) / during);
    return finding;
  }
  if (!rise || !got_slower) return std::nullopt;
  finding.text += describe_own_time(route, *episode, during - before);
  blame_process(finding, process);
  return finding;
}

}  // namespace

Findings find_slow_routes(const Aggregates& process) {
  Findings findings;
  for (const Route& route : process.requests.routes) {
    if (auto finding = judge_route(process, route)) findings.push_back(std::move(*finding));
  }
  keep_largest(findings, &Finding::cost, max_of_one_kind);
  return findings;
}

}  // namespace ep::report
