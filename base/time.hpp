// Times are plain nanoseconds, as in a trace. On Linux the runtime stamps events with CLOCK_MONOTONIC, so
// event times compare with monotonic_now().
#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace ep {

using Nanos = int64_t;      // a length of time
using Timestamp = int64_t;  // on the monotonic clock
using UtcTime = int64_t;    // since 1970

constexpr Nanos microsecond = 1000;
constexpr Nanos millisecond = 1000 * microsecond;
constexpr Nanos second = 1000 * millisecond;
constexpr Nanos minute = 60 * second;
constexpr Nanos hour = 60 * minute;
constexpr Timestamp never = std::numeric_limits<Timestamp>::max();

Timestamp monotonic_now();
UtcTime utc_now();

// 2026-12-25T04:15:02.123456789Z
std::string rfc3339(UtcTime time);
// 20261225T041502Z, for file names
std::string compact_utc(UtcTime time);

// Work that recurs and is not urgent waits for these moments. Waking with cold caches costs more than most of
// that work, so it is done together.
constexpr Nanos shared_wake_interval = 500 * millisecond;
constexpr Timestamp next_shared_wake(Timestamp after) {
  return (after / shared_wake_interval + 1) * shared_wake_interval;
}
constexpr Timestamp shared_wake_near(Timestamp time) {
  return next_shared_wake(time - shared_wake_interval / 2);
}

// A random length between half and one and a half times `mean`.
Nanos jittered(Nanos mean);

// Waits that double from `first` up to `longest`, each with jitter.
class Backoff {
 public:
  Backoff(Nanos first, Nanos longest) : first_(first), longest_(longest), next_(first) {}

  Nanos next();
  void reset() { next_ = first_; }

 private:
  Nanos first_;
  Nanos longest_;
  Nanos next_;
};

}  // namespace ep
