#pragma once

#include "base/time.hpp"

namespace ep::daemon {

// Decides when the next of a series of thread snapshots is due.
class SnapshotPace {
 public:
  explicit SnapshotPace(Nanos every) : every_(every) {}

  // Charges one session of the sampler by the stacks that the app had to walk.
  void charge(int64_t samples, int64_t frames, Timestamp now);
  // `shortest_wait` is how long the thread that last began to wait has stood at its place.
  Timestamp after_snapshot(Timestamp taken_at, Nanos shortest_wait);
  Timestamp after_failure(Timestamp now, bool was_costly);
  // Whether the cost has put off the next snapshot.
  bool is_slowed() const { return is_slowed_; }

 private:
  Nanos every_;
  Timestamp paid_until_ = 0;
  Nanos pause_after_failure_ = 0;
  bool is_slowed_ = false;
};

}  // namespace ep::daemon
