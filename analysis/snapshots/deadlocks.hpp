#pragma once

#include <span>

#include "analysis/snapshots/frames.hpp"

namespace ep::analysis {

struct Deadlock {
  struct Waiter {
    uint64_t thread = 0;
    std::string name;
    std::string method;       // the app's own, where the stack has one
    uint64_t lock_owner = 0;  // 0 if it is not known
  };

  // If so, each waiter's lock is held by the next, and the last one's by the first. Otherwise the waiters
  // stand at different places, and some may only be queued behind the others.
  bool is_certain = false;
  std::vector<Waiter> waiters;
};

// Takes the threads of one snapshot. The certain deadlocks come first, and at most one other follows.
std::vector<Deadlock> find_deadlocks(std::span<const SeenThread> threads);

}  // namespace ep::analysis
