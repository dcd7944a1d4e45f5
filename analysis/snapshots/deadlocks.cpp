#include "analysis/snapshots/deadlocks.hpp"

#include <algorithm>
#include <map>

namespace ep::analysis {
namespace {

using Waiter = Deadlock::Waiter;

bool stand_apart(const Waiter& one, const Waiter& other) {
  if (one.lock != 0 && other.lock != 0) return one.lock != other.lock;
  return one.spot.method != other.spot.method ||
         (one.spot.body == other.spot.body && one.spot.address != other.spot.address);
}

bool may_be_deadlock(const std::vector<Waiter>& waiters) {
  return std::ranges::any_of(waiters,
                             [&](const Waiter& waiter) { return stand_apart(waiters.front(), waiter); });
}

}  // namespace

WaitingSpot waiting_spot(const NamedFrames& frames) {
  const NamedFrame* frame = waiting_frame(frames);
  return frame == nullptr ? WaitingSpot() : WaitingSpot{frame->text(), frame->method->start, frame->address};
}

std::vector<Deadlock> find_deadlocks(std::span<const Waiter> waiters) {
  // Where the chain from a waiter to its lock's owner, and on from there, ends.
  enum class ChainEnd : uint8_t { not_followed, being_followed, explained, unknown_owner };
  struct Stuck {
    const Waiter* waiter;
    ChainEnd end = ChainEnd::not_followed;
  };
  std::map<uint64_t, Stuck> stuck;
  for (const Waiter& waiter : waiters) stuck.emplace(waiter.thread, Stuck{&waiter});

  std::vector<Deadlock> deadlocks;
  std::vector<Waiter> unexplained;
  for (auto start = stuck.begin(); start != stuck.end(); ++start) {
    std::vector<Waiter> chain;
    auto link = start;
    while (link != stuck.end() && link->second.end == ChainEnd::not_followed) {
      link->second.end = ChainEnd::being_followed;
      chain.push_back(*link->second.waiter);
      link = stuck.find(chain.back().lock_owner);
    }
    // A chain is explained by a cycle, or by an owner that is not itself stuck on a lock.
    ChainEnd end = ChainEnd::explained;
    if (link == stuck.end()) {
      if (chain.back().lock_owner == 0) end = ChainEnd::unknown_owner;
    } else if (link->second.end != ChainEnd::being_followed) {
      end = link->second.end;
    } else if (const auto first = std::ranges::find(chain, link->first, &Waiter::thread);
               chain.end() - first > 1) {
      deadlocks.push_back({true, {first, chain.end()}});
    }
    for (const Waiter& waiter : chain) stuck.at(waiter.thread).end = end;
    if (start->second.end == ChainEnd::unknown_owner) unexplained.push_back(*start->second.waiter);
  }
  if (may_be_deadlock(unexplained)) deadlocks.push_back({false, std::move(unexplained)});
  return deadlocks;
}

std::vector<Deadlock> find_deadlocks(std::span<const SeenThread> threads) {
  std::vector<Waiter> waiters;
  for (const auto& [id, facts, frames] : threads) {
    if (facts.state != ThreadState::blocked || !facts.stood_still) continue;
    const NamedFrame* frame = own_frame(frames);
    if (frame == nullptr) frame = waiting_frame(frames);
    waiters.push_back({id, facts.name, frame != nullptr ? frame->text() : "the framework", facts.lock_owner,
                       facts.lock, waiting_spot(frames)});
  }
  return find_deadlocks(waiters);
}

}  // namespace ep::analysis
