#pragma once

#include "daemon/sources/names/name_tracker.hpp"

namespace ep::daemon {

// Gives one ThreadStack event for each managed thread, and then ends or, in a series, waits to do it again.
// It reaches the state `streaming` only when a snapshot succeeds.
class ThreadSnapshotSource : public Source {
 public:
  using Source::Source;

  // These two are for a series.
  virtual void take_one_now() = 0;
  virtual void end_after_next() = 0;
};

// The snapshots of a policy that repeats them often are one recording, so that each does not become a file.
bool is_snapshot_series(const config::Policy& policy);

SourcePtr make_thread_snapshot(const AttachmentPtr& attachment, const std::shared_ptr<NameTracker>& names,
                               const config::Policy& policy);

}  // namespace ep::daemon
