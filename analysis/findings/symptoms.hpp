// Symptoms that a rule reports where the evidence is enough, and that checks.cpp mentions where it is not.
#pragma once

#include "analysis/aggregates/model.hpp"
#include "analysis/findings/trends.hpp"

namespace ep::report {

// Nothing for a rise that more work for the thread pool explains.
std::optional<Rise> cpu_rise(const Aggregates& process);
std::optional<Rise> allocation_rise(const Aggregates& process);

// Of what survives collections.
std::optional<Growth> heap_growth(const Aggregates& process);
// Of the heap with its garbage.
std::optional<Growth> uncollected_growth(const Aggregates& process);
// Of the working set apart from the managed heap.
std::optional<Growth> native_growth(const Aggregates& process);
std::optional<Growth> timer_growth(const Aggregates& process);
std::optional<Growth> assembly_growth(const Aggregates& process);
// Of the threads outside the pool: as the system counts them or, without that, by their managed ids.
std::optional<Growth> thread_growth(const Aggregates& process);
std::optional<Growth> descriptor_growth(const Aggregates& process);

// The longest time in which the cgroup's CPU quota kept running out.
struct Throttling : Episode {
  bool may_be_warm_up = false;
};
std::optional<Throttling> cpu_throttling(const Aggregates& process);
bool was_oom_killed(const Aggregates& process);

// Of the threads outside the pool that snapshots show at one place.
struct ParkedGrowth : Growth {
  const ThreadPlace* place = nullptr;
};
std::optional<ParkedGrowth> parked_thread_growth(const Aggregates& process);

// One very long pause, a large share of all the time, or many long pauses where there had been few.
bool has_long_pauses(const Aggregates& process);
// Whether long pauses of the collector account for a rise in CPU use.
bool is_spent_collecting(const Aggregates& process, const Rise& cpu);
// How long the app stood still for collections.
Nanos paused_in(const Aggregates& process, const Period& period);

}  // namespace ep::report
