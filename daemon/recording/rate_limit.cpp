#include "daemon/recording/rate_limit.hpp"

#include <algorithm>

namespace ep::daemon {
namespace {

constexpr int64_t seconds_kept = 300;

}  // namespace

std::optional<Timestamp> RateLimit::count(uint64_t events, Timestamp first, Timestamp last, Timestamp now) {
  if (!per_second_ || events == 0 || now < closed_until_ || last < first) return std::nullopt;
  if (!origin_) origin_ = first - seconds_kept * second;
  const Nanos end = std::max(last, *origin_) - *origin_ + 1;
  const Nanos begin = std::max(first, *origin_) - *origin_;
  bool is_passed = false;
  // A block does not say how its events are spread, so they are taken to be even.
  for (int64_t slot = std::max(begin / second, end / second - seconds_kept); slot * second < end; ++slot) {
    const Nanos within = std::min(end, (slot + 1) * second) - std::max(begin, slot * second);
    double& count = by_second_[slot];
    count += static_cast<double>(events) * (static_cast<double>(within) / static_cast<double>(end - begin));
    is_passed = is_passed || count > static_cast<double>(*per_second_) + 0.5;
  }
  by_second_.erase(by_second_.begin(), by_second_.lower_bound(begin / second - 2));
  if (!is_passed) return std::nullopt;
  if (now - closed_until_ > minute) backoff_.reset();
  origin_.reset();
  by_second_.clear();
  return closed_until_ = now + backoff_.next();
}

}  // namespace ep::daemon
