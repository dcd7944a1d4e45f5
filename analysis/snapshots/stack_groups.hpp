#pragma once

#include <set>

#include "analysis/snapshots/deadlocks.hpp"

namespace ep::analysis {

// Threads with the same state and the same methods on their stacks.
struct StackGroup {
  std::vector<uint64_t> ids;
  std::vector<std::string> names;  // one for each id; empty where it is not known
  ThreadState state = ThreadState::running;
  std::set<uint64_t> lock_owners;
  std::vector<std::string> stack;  // innermost first
};

// Deadlocked threads come first, then those in the app's own code, then the rest, and idle ones last. Within
// each of these, larger groups come first.
std::vector<StackGroup> group_stacks(std::span<const SeenThread> threads,
                                     std::span<const Deadlock> deadlocks);

}  // namespace ep::analysis
