#pragma once

#include <map>
#include <optional>

#include "base/time.hpp"

namespace ep::daemon {

// A policy's `max_rate`. It counts events by when they happened and not by when they were read, so that
// reading a backlog does not exceed the limit. The caller supplies all times.
class RateLimit {
 public:
  explicit RateLimit(std::optional<uint64_t> per_second) : per_second_(per_second) {}

  // Counts events that happened from `first` to `last`. If they exceed the limit, it returns the time until
  // which the sources must stay closed.
  std::optional<Timestamp> count(uint64_t events, Timestamp first, Timestamp last, Timestamp now);
  bool is_set() const { return per_second_.has_value(); }
  bool was_passed() const { return closed_until_ != 0; }
  Timestamp closed_until() const { return closed_until_; }

 private:
  std::optional<uint64_t> per_second_;
  std::map<int64_t, double> by_second_;  // counted from origin_
  std::optional<Timestamp> origin_;
  Timestamp closed_until_ = 0;
  Backoff backoff_{2 * second, 5 * minute};
};

}  // namespace ep::daemon
