// Threads that stand still in the latest snapshot, and whether that is unusual for them.
#pragma once

#include "analysis/aggregates/model.hpp"

namespace ep::report {

// The built-in default looks again 4 s and 8 s after a thread has begun to wait.
constexpr Nanos shortest_standstill = 7 * second;

// The threads that have stood still at one place for at least that long.
struct Standstill {
  const ThreadPlace* place = nullptr;
  std::vector<const PlacedThread*> threads;
  Nanos length = 0;     // at least, of the first thread to stop
  Timestamp seen = 0;   // when it was first seen there
  Timestamp began = 0;  // an estimate, which lies before that
};

// Largest first. Sleeps, and known ways to wait for work, are left out.
std::vector<Standstill> find_standstills(const Aggregates& process);

// Whether threads that used to do something else now stand here, while the process uses hardly any CPU.
bool is_hang(const Aggregates& process, const Standstill& standstill);

// Halfway between the snapshot of that time and the one before it.
Timestamp between_snapshots(const SnapshotSection& snapshots, Timestamp seen);

// "waiting for a task", "asleep"
std::string_view describe(Awaited awaited);

}  // namespace ep::report
