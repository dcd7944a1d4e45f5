// A heap snapshot makes the runtime collect. Other recordings leave those collections out, so that no report,
// metric or trigger takes our pause for the app's.
#pragma once

#include <algorithm>
#include <deque>
#include <optional>

#include "nettrace/block.hpp"

namespace ep::daemon {

// The collections that heap snapshots have forced in one process, by the runtime's number for each.
class OwnCollections {
 public:
  void begin_snapshot(Timestamp time);
  void end_snapshot(Timestamp time) { until_ = time; }
  bool is_snapshot_under_way() const { return until_ == never; }

  // Takes each session's blocks as they arrive, which is before any recording selects from them.
  void observe(const nettrace::Block& block);
  bool empty() const { return numbers_.empty(); }
  bool contains(uint32_t number) const;

  // A moment within the latest pause of our making, which a core causes too.
  void note_pause(Timestamp time) { paused_at_ = std::max(paused_at_, time); }
  Timestamp paused_at() const { return paused_at_; }

 private:
  Timestamp from_ = never;
  Timestamp until_ = 0;
  Timestamp paused_at_ = 0;
  std::deque<uint32_t> numbers_;
};

// Finds the events of those collections among one recording's events, which must come in time order.
class OwnCollectionFilter {
 public:
  bool hides(const nettrace::Event& event, const OwnCollections& own) {
    return !own.empty() && is_of_own_collection(event, own);
  }

 private:
  bool is_of_own_collection(const nettrace::Event& event, const OwnCollections& own);

  std::optional<uint64_t> suspending_thread_;
};

}  // namespace ep::daemon
