// The best figures that a trace has: from the runtime's counters where events are missing, else from events.
#pragma once

#include "analysis/aggregates/model.hpp"

namespace ep::report {

// A counter is exact, so it is preferred to an estimate from windows, unless it covers less of the time.
inline bool replaces_estimate(const CounterTotal& counter, Nanos observed) {
  return counter.total > 0 && counter.observed + 3 * second >= observed;
}

inline bool misses_exceptions(const Aggregates& process) {
  const ExceptionSection& seen = process.exceptions;
  return process.counters.throws.exceeds(seen.count + seen.rethrows) ||
         (seen.is_scaled && replaces_estimate(process.counters.throws, seen.observed));
}

inline bool misses_lock_waits(const Aggregates& process) {
  const WaitSection& seen = process.locks;
  return process.counters.lock_waits.exceeds(seen.wait.count()) ||
         (seen.is_scaled && replaces_estimate(process.counters.lock_waits, seen.observed));
}

// The counter includes rethrows, so it is reduced by their share among the recorded throws.
inline CounterTotal all_exceptions(const Aggregates& process) {
  const ExceptionSection& seen = process.exceptions;
  if (!misses_exceptions(process))
    return {seen.count, seen.observed, seen.busiest_count, seen.busiest_second};
  CounterTotal all = process.counters.throws;
  if (seen.rethrows == 0) return all;
  const double share = static_cast<double>(seen.count) / static_cast<double>(seen.count + seen.rethrows);
  all.total = static_cast<uint64_t>(static_cast<double>(all.total) * share);
  all.peak_per_second = static_cast<uint64_t>(static_cast<double>(all.peak_per_second) * share);
  return all;
}

inline uint64_t all_lock_waits(const Aggregates& process) {
  return misses_lock_waits(process) ? process.counters.lock_waits.total : process.locks.wait.count();
}

}  // namespace ep::report
