#include "analysis/aggregates/distribution.hpp"

#include <algorithm>
#include <bit>

namespace ep::report {
namespace {

constexpr uint32_t precision_bits = 5;  // 32 buckets to each doubling

uint32_t bucket_index(uint64_t value) {
  const auto bits = static_cast<uint32_t>(std::bit_width(value));
  const uint32_t shift = std::max(bits, precision_bits + 1) - precision_bits - 1;
  return (shift << precision_bits) + static_cast<uint32_t>(value >> shift);
}

}  // namespace

void Distribution::add(const Interval& interval, uint64_t times) {
  const Nanos length = std::max<Nanos>(interval.length, 0);
  if (count_ == 0 || length < min_) min_ = length;
  if (count_ == 0 || length > max()) longest_ = {interval.start, length, interval.thread};
  count_ += times;
  accumulate(total_, scaled(length, times));
  add_to_bucket(bucket_index(static_cast<uint64_t>(length)), times);
}

void Distribution::merge(const Distribution& other) {
  if (other.count_ == 0) return;
  if (count_ == 0 || other.min_ < min_) min_ = other.min_;
  if (count_ == 0 || other.max() > max()) longest_ = other.longest_;
  count_ += other.count_;
  accumulate(total_, other.total_);
  for (const Bucket& bucket : other.buckets_) add_to_bucket(bucket.index, bucket.count);
}

void Distribution::add_to_bucket(uint32_t index, uint64_t count) {
  auto bucket = std::ranges::lower_bound(buckets_, index, {}, &Bucket::index);
  if (bucket == buckets_.end() || bucket->index != index) bucket = buckets_.insert(bucket, {index, 0});
  bucket->count += count;
}

Nanos Distribution::middle_of(const Bucket& bucket) const {
  const uint32_t shift = std::max(bucket.index >> precision_bits, 1U) - 1;
  const uint64_t low = uint64_t{bucket.index - (shift << precision_bits)} << shift;
  return std::clamp(static_cast<Nanos>(low + (uint64_t{1} << shift) / 2), min_, max());
}

Nanos Distribution::percentile(unsigned percent) const {
  const uint64_t rank = (count_ * percent + 99) / 100;
  if (rank >= count_) return max();
  if (rank <= 1) return min_;
  uint64_t seen = 0;
  for (const Bucket& bucket : buckets_) {
    seen += bucket.count;
    if (seen >= rank) return middle_of(bucket);
  }
  return max();
}

Nanos Distribution::total_from(Nanos length) const {
  Nanos total = 0;
  for (const Bucket& bucket : buckets_) {
    Nanos part = 0;
    if (__builtin_mul_overflow(middle_of(bucket), bucket.count, &part)) return total_;
    if (middle_of(bucket) >= length) accumulate(total, part);
  }
  return total;
}

std::vector<uint64_t> Distribution::decades() const {
  std::vector<uint64_t> counts(decade_count);
  size_t decade = 0;
  Nanos limit = 10 * microsecond;
  for (const Bucket& bucket : buckets_) {
    for (; decade + 1 < decade_count && middle_of(bucket) >= limit; ++decade) limit *= 10;
    counts[decade] += bucket.count;
  }
  return counts;
}

}  // namespace ep::report
