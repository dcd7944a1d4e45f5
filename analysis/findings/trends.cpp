#include "analysis/findings/trends.hpp"

#include <algorithm>
#include <span>

namespace ep::report {
namespace {

using Points = std::span<const Track::Point>;

double median_of(Points points) {
  std::vector<double> values;
  values.reserve(points.size());
  for (const Track::Point& point : points) values.push_back(point.value);
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>(values.size() / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// At each time, the lowest that the level was from then on. What was freed again is left out.
Track never_given_back(const Track& level) {
  std::vector<Track::Point> points = level.points();
  for (size_t at = points.size() - 1; at-- > 0;)
    points[at].value = std::min(points[at].value, points[at + 1].value);
  Track floor;
  for (const auto& [time, value] : points) floor.lower(time, value);
  return floor;
}

// Whether each third of the period, and its last seconds, have a fair share of the growth.
bool climbs_steadily(const Track& level, const Period& period) {
  const double whole = level.at(period.until) - level.at(period.since);
  const auto keeps_pace = [&](Timestamp until, Nanos length, double pace) {
    return level.at(until) - level.at(until - length) >= pace * whole * ratio(length, period.length());
  };
  const Nanos third = period.length() / 3;
  return keeps_pace(period.since + third, third, 0.5) && keeps_pace(period.until - third, third, 0.5) &&
         keeps_pace(period.until, third, 0.6) &&
         keeps_pace(period.until, std::max(third / 2, 5 * second), 0.4);
}

}  // namespace

Episode with_past(const Period& period, Timestamp trace_start) {
  // An episode's start is known only to within a second or so, which is left out of its past.
  const Timestamp until = std::max(period.since - second, trace_start);
  return {{std::max(until - minute, trace_start), until}, period};
}

std::optional<Rise> find_rise(const Track& rate, double floor, double factor) {
  constexpr size_t longest_past = 60;
  constexpr size_t longest_dip = 3;
  constexpr size_t habit = 4;
  const Points points = rate.points();
  std::vector<Rise> rises;
  for (size_t first = readings_of_a_past; first < points.size(); ++first) {
    if (points[first].value < floor) continue;
    const Points past = points.first(first).last(std::min(first, longest_past));
    const double before = median_of(past);
    const double threshold = std::max(before * factor, before + floor);
    if (points[first].value < threshold) continue;
    size_t last = first;
    for (size_t at = first; at < points.size() && at - last <= longest_dip + 1; ++at) {
      if (points[at].value >= threshold) last = at;
    }
    const Period period{points[first].time, points[last].time + rate.step()};
    if (period.length() < shortest_rise || rate.mean(period) < threshold) continue;
    rises.push_back({with_past(period, past.front().time), before, rate.mean(period)});
    first = last;
  }
  if (rises.empty()) return std::nullopt;
  const Rise largest = std::ranges::max(rises, {}, &Rise::excess);
  const auto is_alike = [&](const Rise& rise) { return rise.excess() >= largest.excess() / 2; };
  if (static_cast<size_t>(std::ranges::count_if(rises, is_alike)) >= habit) return std::nullopt;
  return largest;
}

std::optional<Growth> find_growth(const Track& level, double floor, double share) {
  constexpr size_t fewest_points = 4;
  if (level.points().size() < fewest_points) return std::nullopt;
  const Track kept = never_given_back(level);
  const Points points = kept.points();
  const Track::Point end = points.back();
  size_t first = 0;
  while (first < points.size() && !climbs_steadily(kept, {points[first].time, end.time})) ++first;
  if (first + fewest_points > points.size()) return std::nullopt;

  // The steady period may begin with a little of the calm before it.
  const double pace = (end.value - points[first].value) / ratio(end.time - points[first].time, second);
  const auto pace_in = [&](const Period& period) {
    return (kept.at(period.until) - kept.at(period.since)) / ratio(period.length(), second);
  };
  while (first + fewest_points < points.size() &&
         pace_in({points[first].time, points[first + 1].time}) < pace / 4)
    ++first;

  Growth growth{with_past({points[first].time, end.time}, points.front().time), points[first].value,
                end.value};
  if (growth.period.length() < shortest_growth || growth.amount() < std::max(floor, growth.from * share) ||
      growth.to < level.highest(growth.past) + floor / 2 ||
      growth.to < level.highest({points.front().time, growth.period.since}))
    return std::nullopt;
  const Period calm{std::max(growth.past.since, growth.past.until - 5 * second), growth.past.until};
  growth.follows_calm = calm.length() >= 3 * second && pace_in(calm) < growth.rate() / 3;
  return growth;
}

Run longest_run(const Track& counts, Nanos longest_pause) {
  Run longest{{0, 0}};
  Run run{{0, 0}};
  for (const auto& [time, value] : counts.points()) {
    if (run.count == 0 || time - run.period.until > longest_pause) run = {{time, time}};
    run.period.until = time + counts.step();
    run.count += static_cast<uint64_t>(value);
    if (run.count > longest.count) longest = run;
  }
  return longest;
}

Period around_peak(const Series& series) {
  const std::vector<double>& values = series.values();
  if (values.empty()) return {series.start()};
  const double busy = std::ranges::max(values) / 20;
  const Nanos longest_pause = std::max(5 * second, series.step());
  const auto time_of = [&](size_t index) {
    return series.start() + static_cast<Nanos>(index) * series.step();
  };
  const auto peak = static_cast<size_t>(std::ranges::max_element(values) - values.begin());
  Period period{time_of(peak), time_of(peak + 1)};
  for (size_t at = peak; at > 0 && period.since - time_of(at) <= longest_pause; --at) {
    if (values[at - 1] > busy) period.since = time_of(at - 1);
  }
  for (size_t at = peak + 1; at < values.size() && time_of(at) - period.until <= longest_pause; ++at) {
    if (values[at] > busy) period.until = time_of(at + 1);
  }
  return period;
}

}  // namespace ep::report
