#pragma once

#include <vector>

#include "base/time.hpp"

namespace ep::report {

struct Period {
  Timestamp since = 0;
  Timestamp until = never;  // not included

  Nanos length() const { return until - since; }
  bool contains(Timestamp time) const { return time >= since && time < until; }
};

// A quantity over time, for the rules. Unlike a Series it has a point only where there was a reading, so a
// time without one is not taken for zero. Readings that are less than a step apart share a point.
class Track {
 public:
  struct Point {
    Timestamp time = 0;
    double value = 0;
  };
  static constexpr Nanos max_points = 1200;

  Track() = default;
  Track(Timestamp start, Timestamp end);

  // A point keeps the sum, the mean or the lowest of its readings. They must come in time order.
  void add(Timestamp time, double amount);
  void average(Timestamp time, double value);
  void lower(Timestamp time, double level);
  void scale(double factor) {
    for (Point& point : points_) point.value *= factor;
  }

  Nanos step() const { return step_; }
  const std::vector<Point>& points() const { return points_; }
  bool empty() const { return points_.empty(); }
  // These give 0 where there is no point.
  double sum(const Period& period = {}) const;
  double mean(const Period& period = {}) const;
  double highest(const Period& period = {}) const;
  // On the straight line between the points around that time.
  double at(Timestamp time) const;

 private:
  bool starts_point(Timestamp time, double value);

  Nanos step_ = 900 * millisecond;  // under a second, so that each reading of a counter gets its own point
  std::vector<Point> points_;
  double readings_ = 0;  // in the last point
};

}  // namespace ep::report
