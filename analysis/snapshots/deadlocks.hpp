#pragma once

#include <span>

#include "analysis/snapshots/frames.hpp"

namespace ep::analysis {

// Where a thread waits. A method may have been compiled several times, so addresses are compared only within
// one body.
struct WaitingSpot {
  std::string method;
  uint64_t body = 0;
  uint64_t address = 0;
};
WaitingSpot waiting_spot(const NamedFrames& frames);

struct Deadlock {
  struct Waiter {
    uint64_t thread = 0;
    std::string name;
    std::string method;  // the app's own, where the stack has one
    // These two are 0 where they are not known.
    uint64_t lock_owner = 0;
    uint64_t lock = 0;
    WaitingSpot spot;
  };

  // If so, each waiter's lock is held by the next, and the last one's by the first. Otherwise the waiters
  // stand at different places, and some may only be queued behind the others.
  bool is_certain = false;
  std::vector<Waiter> waiters;
};

// Takes the threads that are stuck at locks. The certain deadlocks come first, and at most one other follows.
std::vector<Deadlock> find_deadlocks(std::span<const Deadlock::Waiter> waiters);
// The same for all the threads of one snapshot.
std::vector<Deadlock> find_deadlocks(std::span<const SeenThread> threads);

}  // namespace ep::analysis
