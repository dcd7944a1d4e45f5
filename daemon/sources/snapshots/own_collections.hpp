// A heap snapshot makes the runtime collect. Other recordings leave those collections out, so that no report,
// metric or trigger takes our pause for the app's.
#pragma once

#include <deque>
#include <optional>

#include "analysis/events/heap_events.hpp"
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

  // For a command that the runtime answers only after it has paused the app, as that for a core.
  void note_pause_between(Timestamp asked, Timestamp answered) {
    note_pause({asked + (answered - asked) / 2, answered});
  }
  const analysis::OwnPause& latest_pause() const { return latest_pause_; }

 private:
  void note_pause(const analysis::OwnPause& pause) {
    if (pause.within > latest_pause_.within) latest_pause_ = pause;
  }

  Timestamp from_ = never;
  Timestamp until_ = 0;
  analysis::OwnPause latest_pause_;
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
