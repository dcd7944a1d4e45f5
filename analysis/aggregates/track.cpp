#include "analysis/aggregates/track.hpp"

#include <algorithm>

#include "analysis/aggregates/distribution.hpp"

namespace ep::report {

Track::Track(Timestamp start, Timestamp end) {
  step_ = std::max(step_, (end - start) / max_points);
}

bool Track::starts_point(Timestamp time, double value) {
  if (!points_.empty() && time - points_.back().time < step_) {
    ++readings_;
    return false;
  }
  points_.push_back({time, value});
  readings_ = 1;
  return true;
}

void Track::add(Timestamp time, double amount) {
  if (!starts_point(time, amount)) points_.back().value += amount;
}

void Track::average(Timestamp time, double value) {
  if (!starts_point(time, value)) points_.back().value += (value - points_.back().value) / readings_;
}

void Track::lower(Timestamp time, double level) {
  if (!starts_point(time, level)) points_.back().value = std::min(points_.back().value, level);
}

double Track::sum(const Period& period) const {
  double total = 0;
  for (const Point& point : points_) total += period.contains(point.time) ? point.value : 0;
  return total;
}

double Track::mean(const Period& period) const {
  const auto count =
      std::ranges::count_if(points_, [&](const Point& point) { return period.contains(point.time); });
  return count == 0 ? 0 : sum(period) / static_cast<double>(count);
}

double Track::highest(const Period& period) const {
  double peak = 0;
  for (const Point& point : points_) peak = std::max(peak, period.contains(point.time) ? point.value : 0);
  return peak;
}

double Track::at(Timestamp time) const {
  if (points_.empty()) return 0;
  const auto next = std::ranges::upper_bound(points_, time, {}, &Point::time);
  if (next == points_.begin()) return next->value;
  const Point& last = *(next - 1);
  if (next == points_.end()) return last.value;
  return last.value + (next->value - last.value) * ratio(time - last.time, next->time - last.time);
}

}  // namespace ep::report
