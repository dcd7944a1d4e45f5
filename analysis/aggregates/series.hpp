#pragma once

#include <vector>

#include "analysis/aggregates/distribution.hpp"
#include "analysis/aggregates/track.hpp"

namespace ep::report {

// A quantity over time, in equal steps. It takes no memory until it has a value.
class Series {
 public:
  static constexpr size_t max_steps = 600;

  Series() = default;
  Series(Timestamp start, Timestamp end);

  void add(Timestamp time, double amount);
  // Shares the amount evenly over the `length` of time that ends at `time`.
  void add_before(Timestamp time, Nanos length, double amount);
  // Shares the moment's milliseconds between the steps that it spans.
  void spread(const Interval& interval);
  // For a level, such as a heap's size: a step keeps its highest, and 0 means no reading.
  void raise(Timestamp time, double level);

  // A step that lies partly in the period counts in part.
  double sum(const Period& period) const;
  Timestamp start() const { return start_; }
  Nanos step() const { return step_; }
  const std::vector<double>& values() const { return values_; }

 private:
  size_t index_of(Timestamp time);
  void share(const Interval& interval, double per_millisecond);

  Timestamp start_ = 0;
  Nanos step_ = millisecond;
  size_t steps_ = 1;
  std::vector<double> values_;
};

}  // namespace ep::report
