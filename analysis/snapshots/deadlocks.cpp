#include "analysis/snapshots/deadlocks.hpp"

#include <algorithm>
#include <map>

namespace ep::analysis {
namespace {

using ThreadList = std::vector<const SeenThread*>;

Deadlock deadlock_of(const ThreadList& threads, bool is_certain) {
  Deadlock deadlock{is_certain, {}};
  for (const SeenThread* thread : threads) {
    const NamedFrame* frame = own_frame(thread->frames);
    if (frame == nullptr) frame = waiting_frame(thread->frames);
    deadlock.waiters.push_back({thread->id, thread->facts.name,
                                frame != nullptr ? frame->text() : "the framework",
                                thread->facts.lock_owner});
  }
  return deadlock;
}

// A method may have been compiled several times, so addresses are compared only within one body.
bool stand_apart(const SeenThread& one, const SeenThread& other) {
  const NamedFrame* first = waiting_frame(one.frames);
  const NamedFrame* next = waiting_frame(other.frames);
  if (first == nullptr || next == nullptr) return first != next;
  return first->name() != next->name() ||
         (first->method->start == next->method->start && first->address != next->address);
}

bool may_be_deadlock(const ThreadList& threads) {
  if (threads.empty()) return false;
  const SeenThread& first = *threads.front();
  const auto stands_apart = [&](const SeenThread* thread) { return stand_apart(first, *thread); };
  const auto wants_same_lock = [&](const SeenThread* thread) {
    return first.facts.lock != 0 && thread->facts.lock == first.facts.lock;
  };
  return std::ranges::any_of(threads, stands_apart) && !std::ranges::all_of(threads, wants_same_lock);
}

}  // namespace

std::vector<Deadlock> find_deadlocks(std::span<const SeenThread> threads) {
  // Where the chain from a waiter to its lock's owner, and on from there, ends.
  enum class ChainEnd : uint8_t { not_followed, being_followed, explained, unknown_owner };
  struct Stuck {
    const SeenThread* thread;
    ChainEnd end = ChainEnd::not_followed;
  };
  std::map<uint64_t, Stuck> stuck;
  for (const SeenThread& thread : threads) {
    if (thread.facts.state == ThreadState::blocked && thread.facts.stood_still)
      stuck.emplace(thread.id, Stuck{&thread});
  }

  std::vector<Deadlock> deadlocks;
  ThreadList unexplained;
  for (auto start = stuck.begin(); start != stuck.end(); ++start) {
    ThreadList chain;
    auto link = start;
    while (link != stuck.end() && link->second.end == ChainEnd::not_followed) {
      link->second.end = ChainEnd::being_followed;
      chain.push_back(link->second.thread);
      link = stuck.find(chain.back()->facts.lock_owner);
    }
    // A chain is explained by a cycle, or by an owner that is not itself stuck on a lock.
    ChainEnd end = ChainEnd::explained;
    if (link == stuck.end()) {
      if (chain.back()->facts.lock_owner == 0) end = ChainEnd::unknown_owner;
    } else if (link->second.end != ChainEnd::being_followed) {
      end = link->second.end;
    } else if (const ThreadList cycle(std::ranges::find(chain, link->second.thread), chain.end());
               cycle.size() > 1) {
      deadlocks.push_back(deadlock_of(cycle, true));
    }
    for (const SeenThread* thread : chain) stuck.at(thread->id).end = end;
    if (start->second.end == ChainEnd::unknown_owner) unexplained.push_back(start->second.thread);
  }
  if (may_be_deadlock(unexplained)) deadlocks.push_back(deadlock_of(unexplained, false));
  return deadlocks;
}

}  // namespace ep::analysis
