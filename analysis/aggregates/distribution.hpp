#pragma once

#include <cstdint>
#include <vector>

#include "base/time.hpp"

namespace ep::report {

// A span of time on one thread, such as a wait, a pause or a compilation.
struct Interval {
  Timestamp start = 0;
  Nanos length = 0;
  uint64_t thread = 0;

  Timestamp end() const { return start + length; }
};

// Lengths of time. Count, total, minimum and maximum are exact; percentiles are within 2%.
class Distribution {
 public:
  // Counts below 10 us, below 100 us and so on; the last is 10 s and more.
  static constexpr size_t decade_count = 8;

  void add(const Interval& interval, uint64_t times = 1);
  void merge(const Distribution& other);

  uint64_t count() const { return count_; }
  Nanos total() const { return total_; }
  Nanos min() const { return min_; }
  Nanos max() const { return longest_.length; }
  Nanos average() const { return count_ == 0 ? 0 : total_ / static_cast<Nanos>(count_); }
  Nanos percentile(unsigned percent) const;
  const Interval& longest() const { return longest_; }
  // The sum of the lengths that are `length` or more. It is within 2%, as a percentile is.
  Nanos total_from(Nanos length) const;
  std::vector<uint64_t> decades() const;

 private:
  struct Bucket {
    uint32_t index;
    uint64_t count;
  };

  void add_to_bucket(uint32_t index, uint64_t count);
  Nanos middle_of(const Bucket& bucket) const;

  uint64_t count_ = 0;
  Nanos total_ = 0;
  Nanos min_ = 0;
  Interval longest_;
  std::vector<Bucket> buckets_;  // only those in use, ascending
};

// A larger size can only come from a damaged trace.
constexpr uint64_t max_believable_bytes = uint64_t{1} << 44;

// Adds without overflowing: the total stops at the largest value, which a damaged trace can reach.
inline void accumulate(int64_t& total, int64_t amount) {
  if (__builtin_add_overflow(total, amount, &total)) total = never;
}

// Multiplies without overflowing.
inline int64_t scaled(int64_t amount, uint64_t times) {
  return __builtin_mul_overflow(amount, times, &amount) ? never : amount;
}

inline double ratio(int64_t part, int64_t whole) {
  return whole <= 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace ep::report
