#include "analysis/findings/standstills.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "analysis/aggregates/ranking.hpp"

namespace ep::report {
namespace {

size_t points_before(const Track& track, Timestamp time) {
  return static_cast<size_t>(
      std::ranges::count_if(track.points(), [&](const Track::Point& point) { return point.time < time; }));
}

// A wait that threads were often in before, or have come back from after a similar time, is part of their
// job.
bool is_usual(const SnapshotSection& snapshots, const Standstill& standstill) {
  const ThreadPlace& place = *standstill.place;
  return 2 * points_before(place.threads, standstill.seen) >=
             points_before(snapshots.pool_threads, standstill.seen) ||
         3 * place.longest_ended_stay >= standstill.length;
}

// Whether a rate has fallen to a fifth of what it was for several readings before that time.
bool has_fallen(const Track& rate, Timestamp time, double floor) {
  constexpr std::ptrdiff_t readings_of_work = 5;
  if (rate.empty() || rate.points().back().time < time + 3 * second) return false;
  const double busy = std::max(floor, 5 * rate.mean({time + second}));
  const Period past{time - std::max(30 * second, 10 * rate.step()), time};
  return std::ranges::count_if(rate.points(), [&](const Track::Point& point) {
           return past.contains(point.time) && point.value >= busy;
         }) >= readings_of_work;
}

bool has_work_stopped(const History& history, Timestamp time) {
  return has_fallen(history.work_item_rate, time, 2) || has_fallen(history.allocation_rate, time, 50'000) ||
         has_fallen(history.cores, time, 0.02);
}

// The pool's threads that began to wait for the same kind of thing at about that time, or later.
std::ptrdiff_t pool_threads_stopped_with(const SnapshotSection& snapshots, const Standstill& standstill) {
  return std::ranges::count_if(snapshots.threads, [&](const PlacedThread& thread) {
    const ThreadPlace& place = snapshots.place_of(thread);
    return place.runner == Runner::pool && place.awaited == standstill.place->awaited && thread.stood_still &&
           thread.still_since >= standstill.seen - 5 * second;
  });
}

}  // namespace

Timestamp between_snapshots(const SnapshotSection& snapshots, Timestamp seen) {
  constexpr Nanos longest_guess = 5 * second;
  const size_t earlier = points_before(snapshots.pool_threads, seen);
  if (earlier == 0) return seen;
  return seen - std::min((seen - snapshots.pool_threads.points()[earlier - 1].time) / 2, longest_guess);
}

std::vector<Standstill> find_standstills(const Aggregates& process) {
  const SnapshotSection& snapshots = process.snapshots;
  std::map<size_t, Standstill> by_place;
  for (const PlacedThread& thread : snapshots.threads) {
    const ThreadPlace& place = snapshots.place_of(thread);
    if (snapshots.still_for(thread) < shortest_standstill || place.awaited == Awaited::nothing ||
        place.awaited == Awaited::work || place.awaited == Awaited::sleep)
      continue;
    Standstill& standstill = by_place[thread.place];
    standstill.place = &place;
    standstill.threads.push_back(&thread);
    standstill.length = std::max(standstill.length, snapshots.still_for(thread));
  }
  std::vector<Standstill> standstills;
  standstills.reserve(by_place.size());
  for (auto& [place, standstill] : by_place) {
    standstill.seen = snapshots.latest - standstill.length;
    standstill.began = between_snapshots(snapshots, standstill.seen);
    standstills.push_back(std::move(standstill));
  }
  keep_largest(standstills, [](const Standstill& one) { return std::pair(one.threads.size(), one.length); });
  return standstills;
}

bool is_hang(const Aggregates& process, const Standstill& standstill) {
  constexpr double most_cores = 0.25;
  constexpr uint32_t snapshots_of_a_past = 2;
  const ThreadPlace& place = *standstill.place;
  if (place.runner == Runner::finalizer || is_usual(process.snapshots, standstill) ||
      process.history.cores.mean({standstill.seen}) > most_cores)
    return false;
  const auto any_thread = [&](const auto& condition) {
    return std::ranges::any_of(standstill.threads, condition);
  };
  // A thread that was always busy before may now be waiting for work for the first time.
  const bool may_be_out_of_work = place.runner == Runner::own_thread &&
                                  (place.awaited == Awaited::event || place.awaited == Awaited::semaphore) &&
                                  !any_thread([](const PlacedThread* thread) {
                                    return thread->seen_waiting > 0 || thread->seen_running == 0;
                                  });
  if (may_be_out_of_work) return false;
  if (has_work_stopped(process.history, standstill.seen)) return true;
  // The rest of the app goes on, so the threads' own past must show that they have stopped.
  if (place.runner == Runner::pool)
    return pool_threads_stopped_with(process.snapshots, standstill) >= 2 &&
           points_before(process.snapshots.pool_threads, standstill.seen) >= snapshots_of_a_past;
  return any_thread([](const PlacedThread* thread) {
    return thread->seen_running + thread->seen_waiting >= snapshots_of_a_past;
  });
}

std::string_view describe(Awaited awaited) {
  constexpr auto phrases = std::to_array<std::string_view>(
      {"running", "waiting for work", "waiting for a lock", "waiting for I/O", "waiting for a task",
       "waiting for a semaphore", "asleep", "waiting for an event", "waiting in native code"});
  return phrases.at(static_cast<size_t>(awaited));
}

}  // namespace ep::report
