#include "analysis/aggregates/series.hpp"

#include <algorithm>

namespace ep::report {

Series::Series(Timestamp start, Timestamp end) : start_(start) {
  const Nanos length = std::max<Nanos>(end - start, 0);
  // 1, 2, 5, 10 ms and so on.
  for (int turn = 0; length / step_ >= static_cast<Nanos>(max_steps); ++turn)
    step_ = turn % 3 == 1 ? step_ / 2 * 5 : step_ * 2;
  steps_ = static_cast<size_t>(length / step_) + 1;
}

size_t Series::index_of(Timestamp time) {
  if (values_.empty()) values_.resize(steps_);
  return std::min(static_cast<size_t>(std::max<Nanos>(time - start_, 0) / step_), steps_ - 1);
}

void Series::add(Timestamp time, double amount) {
  const size_t index = index_of(time);
  values_[index] += amount;
}

void Series::add_before(Timestamp time, Nanos length, double amount) {
  length = std::min(length, time - start_);
  if (length <= 0) return add(time, amount);
  share({time - length, length}, amount / ratio(length, millisecond));
}

void Series::spread(const Interval& interval) {
  share(interval, 1);
}

void Series::share(const Interval& interval, double per_millisecond) {
  const Timestamp end = interval.start + interval.length;
  Timestamp time = std::max(interval.start, start_);
  for (size_t index = index_of(time); time < end && index < steps_; ++index) {
    const Timestamp until = std::min(end, start_ + static_cast<Nanos>(index + 1) * step_);
    values_[index] += per_millisecond * ratio(std::max<Nanos>(until - time, 0), millisecond);
    time = until;
  }
}

double Series::sum(const Period& period) const {
  double total = 0;
  for (auto index = static_cast<size_t>(std::max<Nanos>(period.since - start_, 0) / step_);
       index < values_.size(); ++index) {
    const Timestamp from = start_ + static_cast<Nanos>(index) * step_;
    if (from >= period.until) break;
    const Nanos inside = std::min(period.until - from, step_) - std::max<Nanos>(period.since - from, 0);
    total += values_[index] * ratio(inside, step_);
  }
  return total;
}

void Series::raise(Timestamp time, double level) {
  const size_t index = index_of(time);
  values_[index] = std::max(values_[index], level);
}

}  // namespace ep::report
