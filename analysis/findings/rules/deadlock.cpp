#include <algorithm>
#include <map>

#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/standstills.hpp"
#include "analysis/findings/wording.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

using analysis::Deadlock;

// A wait with a timeout can be in a cycle for a moment.
constexpr Nanos shortest_deadlock = 3 * second;
constexpr Nanos shortest_likely_deadlock = 4 * second;

struct StuckWait : OpenWait {
  analysis::WaitingSpot spot;
  bool has_known_start = true;
};
using StuckWaits = std::map<uint64_t, StuckWait>;  // by thread

// Adds what the snapshot knows to what the events do.
void add_from_snapshot(StuckWaits& stuck, const SnapshotSection& snapshots, const PlacedThread& thread) {
  const ThreadPlace& place = snapshots.place_of(thread);
  const StuckWait seen{{{thread.still_since, snapshots.still_for(thread), thread.id},
                        thread.lock,
                        thread.lock_owner,
                        place.method,
                        place.stack},
                       {},
                       thread.lock != 0};
  StuckWait& wait = stuck.try_emplace(thread.id, seen).first->second;
  wait.spot = thread.spot.method.empty() ? analysis::WaitingSpot{place.method} : thread.spot;
  if (wait.holder == 0) wait.holder = thread.lock_owner;
  if (wait.method.empty() || seen.interval.start < wait.interval.start - second) {
    wait.interval.length += std::max<Nanos>(wait.interval.start - seen.interval.start, 0);
    wait.interval.start = std::min(wait.interval.start, seen.interval.start);
    wait.method = seen.method;
    wait.stack = seen.stack;
  }
}

StuckWaits stuck_waits(const Aggregates& process) {
  const SnapshotSection& snapshots = process.snapshots;
  // A snapshot that was taken alone is judged as the `stacks` command judges it.
  const bool is_lone_snapshot = snapshots.count == 1 && process.events == snapshots.threads.size();
  StuckWaits stuck;
  for (const OpenWait& wait : process.locks.open) stuck[wait.interval.thread] = {wait, {wait.method}};
  for (const PlacedThread& thread : snapshots.threads) {
    if (thread.stood_still && snapshots.place_of(thread).awaited == Awaited::lock)
      add_from_snapshot(stuck, snapshots, thread);
  }
  // A semaphore has no owner, and idle threads wait on them too.
  for (const Standstill& standstill : find_standstills(process)) {
    if (standstill.place->awaited != Awaited::semaphore || !is_hang(process, standstill)) continue;
    for (const PlacedThread* thread : standstill.threads) add_from_snapshot(stuck, snapshots, *thread);
  }
  std::erase_if(stuck, [&](const auto& entry) {
    const StuckWait& wait = entry.second;
    return !is_lone_snapshot &&
           wait.interval.length < (wait.holder != 0 ? shortest_deadlock : shortest_likely_deadlock);
  });
  return stuck;
}

// Threads at one lock statement are deadlocked if each holds the lock that another wants, as in two transfers
// between the same accounts. If it were one lock, its holder would usually be further on in that method.
bool is_stuck_at_one_place(const Aggregates& process, const std::vector<Deadlock::Waiter>& waiters) {
  const SnapshotSection& snapshots = process.snapshots;
  const auto is_unexplained = [&](const Deadlock::Waiter& waiter) {
    const auto thread = std::ranges::find(snapshots.threads, waiter.thread, &PlacedThread::id);
    return waiter.lock == 0 && waiter.lock_owner == 0 && thread != snapshots.threads.end() &&
           snapshots.place_of(*thread).awaited == Awaited::lock &&
           snapshots.still_for(*thread) >= shortest_standstill;
  };
  return waiters.size() >= 2 && std::ranges::all_of(waiters, is_unexplained) &&
         std::ranges::count(snapshots.holders, waiters.front().method, &HolderSighting::waiting_method) == 0;
}

// The threads to name. Without a cycle they are the first to stop in each method, as the rest may only queue.
std::vector<const StuckWait*> sides_of(const Deadlock& deadlock, const StuckWaits& stuck) {
  std::vector<const StuckWait*> all;
  all.reserve(deadlock.waiters.size());
  for (const Deadlock::Waiter& waiter : deadlock.waiters) all.push_back(&stuck.at(waiter.thread));
  if (deadlock.is_certain) return all;
  std::ranges::stable_sort(all, {}, [](const StuckWait* wait) { return wait->interval.start; });
  std::vector<const StuckWait*> sides;
  for (const StuckWait* wait : all) {
    if (std::ranges::count(sides, wait->method, &StuckWait::method) == 0) sides.push_back(wait);
  }
  if (sides.size() == 1) sides.push_back(all.at(1));
  return sides;
}

Finding deadlock_of(const Aggregates& process, const Deadlock& deadlock, const StuckWaits& stuck) {
  constexpr size_t most_named = 4;
  const std::vector<const StuckWait*> sides = sides_of(deadlock, stuck);
  const StuckWait& last =
      deadlock.is_certain
          ? *std::ranges::max(sides, {}, [](const StuckWait* wait) { return wait->interval.start; })
          : *sides.at(1);
  std::vector<std::string> named;
  for (const StuckWait* side : sides) {
    if (named.size() < most_named)
      named.push_back(fmt::format("thread {}{}", side->interval.thread, in_method(side->method)));
  }
  if (sides.size() > most_named) named.push_back(grouped(sides.size() - most_named) + " more");
  Finding finding{
      .kind = "deadlock",
      .text = fmt::format("A {}deadlock has lasted {}{}: {} {}.", deadlock.is_certain ? "" : "likely ",
                          last.has_known_start ? "" : "at least ", format_duration(last.interval.length),
                          join(named, " and "),
                          deadlock.is_certain ? "each wait for a lock that another of them holds"
                                              : "are stuck at locks whose holders are not known"),
      .meaning =
          fmt::format("In all, {} were stuck at locks when the trace ended. Only a restart ends a deadlock.",
                      counted(stuck.size(), "thread")),
      .advice = "Take these locks in the same order everywhere, or use one lock for both.",
      .next = stacks_next(process),
      .culprit = as_in_source(last.method),
      .confidence = deadlock.is_certain ? Confidence::certain : Confidence::likely,
      .period = {last.has_known_start ? last.interval.start
                                      : between_snapshots(process.snapshots, last.interval.start)},
      .stack = last.stack,
      .cost = never};
  if (last.interval.start >= process.start) finding.worst = last.interval;
  for (const auto& [thread, wait] : stuck) finding.other_methods.push_back(as_in_source(wait.method));
  return finding;
}

}  // namespace

Findings find_deadlocks(const Aggregates& process) {
  const StuckWaits stuck = stuck_waits(process);
  std::vector<Deadlock::Waiter> waiters;
  waiters.reserve(stuck.size());
  for (const auto& [thread, wait] : stuck)
    waiters.push_back({thread, "", wait.method, wait.holder, wait.lock, wait.spot});
  std::vector<Deadlock> deadlocks = analysis::find_deadlocks(waiters);
  if (deadlocks.empty() && is_stuck_at_one_place(process, waiters)) deadlocks.push_back({false, waiters});

  Findings findings;
  for (const Deadlock& deadlock : deadlocks) {
    Finding finding = deadlock_of(process, deadlock, stuck);
    if (findings.size() < max_of_one_kind && (deadlock.is_certain || findings.empty()) &&
        std::ranges::count(findings, finding.culprit, &Finding::culprit) == 0)
      findings.push_back(std::move(finding));
  }
  return findings;
}

}  // namespace ep::report
