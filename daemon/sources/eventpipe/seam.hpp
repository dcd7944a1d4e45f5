#pragma once

#include <unordered_map>

#include "nettrace/block.hpp"

namespace ep::daemon {

// Joins the streams of two sessions that overlap, so that each event comes once.
//
// The runtime gives an event a different timestamp in each session, so the streams cannot be split at one
// time. But it writes an event to all sessions before the thread's next one. So the old stream is taken
// whole, and of the new one only what follows each thread's last event in the old.
class Seam {
 public:
  // For the old session's blocks, from before the new one is opened.
  void note_old(const nettrace::Block& block);
  // The old session was still open at this time, so it has all that came well before.
  void old_still_open(Timestamp time);
  // For the new session's blocks, in their order.
  void hold_new(const nettrace::BlockPtr& block);
  // Call this once the old session has ended. It returns the held events that the old session did not have.
  std::vector<nettrace::BlockPtr> release();

  // Whether an event of the new session at this time can be one that the old session had.
  bool may_repeat(Timestamp time) const;

 private:
  struct Last {
    Timestamp time = 0;
    uint64_t content = 0;
    Nanos twin_before_by = never;  // how long before it the new session had an equal event
    bool is_passed = false;
  };

  bool is_repeat(const nettrace::Event& event);

  std::unordered_map<uint64_t, Last> last_;  // by thread
  Timestamp old_until_ = 0;
  Timestamp surely_old_until_ = 0;
  std::vector<nettrace::BlockPtr> held_;
};

}  // namespace ep::daemon
