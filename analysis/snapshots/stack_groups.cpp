#include "analysis/snapshots/stack_groups.hpp"

#include <algorithm>
#include <map>

#include "analysis/events/stack_depth.hpp"

namespace ep::analysis {
namespace {

enum class GroupRank : uint8_t { deadlocked, likely_deadlocked, own_code, framework, idle };

std::vector<std::string> stack_texts(const NamedFrames& frames) {
  std::vector<std::string> texts;
  texts.reserve(frames.size() + 1);
  for (const NamedFrame& frame : frames) texts.push_back(frame.text());
  if (frames.size() == runtime_frame_limit) texts.emplace_back(cut_stack_frame);
  return texts;
}

GroupRank rank_by_stack(const SeenThread& thread) {
  if (thread.facts.state == ThreadState::idle) return GroupRank::idle;
  return own_frame(thread.frames) != nullptr ? GroupRank::own_code : GroupRank::framework;
}

}  // namespace

std::vector<StackGroup> group_stacks(std::span<const SeenThread> threads,
                                     std::span<const Deadlock> deadlocks) {
  std::map<uint64_t, GroupRank> deadlocked;
  for (const Deadlock& deadlock : deadlocks) {
    for (const Deadlock::Waiter& waiter : deadlock.waiters)
      deadlocked[waiter.thread] = deadlock.is_certain ? GroupRank::deadlocked : GroupRank::likely_deadlocked;
  }
  struct Ranked {
    GroupRank rank = GroupRank::idle;
    StackGroup group;
  };
  std::map<std::pair<ThreadState, std::vector<std::string>>, Ranked> by_stack;
  for (const SeenThread& thread : threads) {
    Ranked& entry = by_stack[{thread.facts.state, stack_texts(thread.frames)}];
    const auto listed = deadlocked.find(thread.id);
    entry.rank = std::min(entry.rank, listed != deadlocked.end() ? listed->second : rank_by_stack(thread));
    entry.group.ids.push_back(thread.id);
    entry.group.names.push_back(thread.facts.name);
    if (thread.facts.lock_owner != 0) entry.group.lock_owners.insert(thread.facts.lock_owner);
  }

  std::multimap<std::pair<GroupRank, int64_t>, StackGroup> in_order;
  for (auto& [key, entry] : by_stack) {
    entry.group.state = key.first;
    entry.group.stack = key.second;
    const std::pair place(entry.rank, -static_cast<int64_t>(entry.group.ids.size()));
    in_order.emplace(place, std::move(entry.group));
  }
  std::vector<StackGroup> groups;
  groups.reserve(in_order.size());
  for (auto& [place, group] : in_order) groups.push_back(std::move(group));
  return groups;
}

}  // namespace ep::analysis
