// What the snapshots of a process's threads show. The tracks and the threads' pasts also take in the hour
// before the range, so that a hang which began then is known for one.
#pragma once

#include <string>

#include "analysis/aggregates/call_stack.hpp"
#include "analysis/aggregates/track.hpp"
#include "analysis/snapshots/awaited.hpp"
#include "analysis/snapshots/deadlocks.hpp"

namespace ep::report {

using analysis::Awaited;

// What kind of thread it is.
enum class Runner : uint8_t { own_thread, pool, finalizer };

// One method at which threads were seen, with what they waited for there.
struct ThreadPlace {
  std::string method;  // the app's own, where the stack has one
  Awaited awaited = Awaited::nothing;
  Runner runner = Runner::own_thread;
  CallStack stack;
  Track threads;                 // how many, at each snapshot that showed any
  Nanos longest_ended_stay = 0;  // of a thread that stood still here and then went on
};

// A thread of the latest snapshot.
struct PlacedThread {
  uint64_t id = 0;
  size_t place = 0;
  bool stood_still = false;
  Timestamp still_since = 0;
  Timestamp here_since = 0;  // the first of the snapshots in a row that showed it at this place
  // Counts of the snapshots before those.
  uint32_t seen_running = 0;
  uint32_t seen_waiting = 0;
  // For one that waits for a lock. The numbers are 0 where they are not known.
  uint64_t lock = 0;
  uint64_t lock_owner = 0;
  analysis::WaitingSpot spot;
};

// Where the holder of a lock was while threads waited for that lock in `waiting_method`.
struct HolderSighting {
  std::string waiting_method;
  size_t place = 0;
  uint64_t snapshots = 0;
};

struct SnapshotSection {
  // The threads of the latest snapshot at one place.
  struct Group {
    size_t place = 0;
    size_t threads = 0;
    Nanos longest_still = 0;
  };

  uint64_t count = 0;  // in the range
  Timestamp latest = 0;
  std::vector<ThreadPlace> places;
  std::vector<PlacedThread> threads;
  std::vector<Group> groups;  // those that wait for work come last
  std::vector<HolderSighting> holders;
  // Each has a point for every snapshot.
  Track pool_threads;
  Track blocked_pool_threads;

  const ThreadPlace& place_of(const PlacedThread& thread) const { return places[thread.place]; }
  Nanos still_for(const PlacedThread& thread) const { return latest - thread.still_since; }
};

}  // namespace ep::report
