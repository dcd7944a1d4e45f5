#include "daemon/sources/snapshots/snapshot_pace.hpp"

#include <algorithm>

namespace ep::daemon {
namespace {

constexpr Nanos cost_of_sample = 4 * microsecond;
constexpr Nanos cost_of_frame = microsecond;
// In the long run, walking stacks takes at most one part in this many of the app's time.
constexpr int64_t time_per_cost = 1000;
// The allowance of this much time may be spent in advance, so that the start of an incident is seen closely.
constexpr Nanos longest_advance = 2 * minute;
// Two closer snapshots show whether a new wait goes on for long enough to be a hang.
constexpr Nanos follow_up_interval = 4 * second;
constexpr Nanos followed_for = 7 * second;
constexpr Nanos longest_pause_after_failure = 10 * minute;

}  // namespace

void SnapshotPace::charge(int64_t samples, int64_t frames, Timestamp now) {
  paid_until_ =
      std::max(paid_until_, now) + (samples * cost_of_sample + frames * cost_of_frame) * time_per_cost;
}

Timestamp SnapshotPace::after_snapshot(Timestamp taken_at, Nanos shortest_wait) {
  pause_after_failure_ = 0;
  const Timestamp affordable = paid_until_ - longest_advance;
  is_slowed_ = affordable > taken_at + every_;
  const Nanos interval = shortest_wait < followed_for ? std::min(every_, follow_up_interval) : every_;
  return std::max(taken_at + interval, affordable);
}

Timestamp SnapshotPace::after_failure(Timestamp now, bool was_costly) {
  pause_after_failure_ =
      was_costly ? std::clamp(2 * pause_after_failure_, every_, longest_pause_after_failure) : every_;
  return std::max(now + pause_after_failure_, paid_until_ - longest_advance);
}

}  // namespace ep::daemon
