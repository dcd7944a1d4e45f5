// How a process changed over time, so that a rule can judge it against its own past.
#pragma once

#include <string>

#include "analysis/aggregates/call_stack.hpp"
#include "analysis/aggregates/frames.hpp"
#include "analysis/aggregates/track.hpp"

namespace ep::report {

// What one of the app's own methods used over time. Its names are spelled as in the source.
struct SiteTrack {
  std::string method;
  std::string caller;  // the app's method above it, if there is one
  std::string type;    // that it allocated
  Callee callee = Callee::none;
  CallStack stack;
  Track amounts;
};

// What /proc and the cgroup said. All of it is empty or 0 if the daemon could not see the process.
struct SystemHistory {
  Track threads;
  Track descriptors;
  Track memory;  // in use under the cgroup's limit
  // Under a CPU quota: means from each point to the next.
  Track throttled;  // the share of the time that lay in periods whose quota ran out
  Track cores;      // that the process used

  // As of the latest reading.
  Timestamp read_at = 0;
  uint64_t descriptor_limit = 0;
  std::string newest_descriptors;
  bool sees_cgroup = false;
  uint64_t memory_limit = 0;
  double core_limit = 0;
};

struct History {
  // Levels and rates a second, from the runtime's counters.
  Track working_set;
  Track heap_in_use;  // garbage included
  Track heap_committed;
  Track timers;
  Track assemblies;
  Track queued_work;
  Track allocation_rate;
  Track work_item_rate;
  Track throw_rate;
  Track collection_rate;

  Track cores;  // in use; empty without CPU samples
  // Threads outside the pool that got a managed id which no earlier thread had. An id is used again once its
  // thread has ended and has been collected.
  Track new_thread_ids;
  Track heap_after_gc;
  Track memory_load;        // the percentage in use of the container's memory, or else of the machine's
  uint64_t heap_limit = 0;  // from a rundown, or else from the app's settings
  SystemHistory system;

  // Counts of collections.
  Track collections;
  Track full_collections;
  Track forced_collections;
  Track large_object_collections;

  std::vector<SiteTrack> cpu_sites;         // nanoseconds
  std::vector<SiteTrack> allocation_sites;  // bytes
  Track sampled_allocation;                 // the bytes of all allocation events, the framework's too
  // Counts of timers, threads, assemblies and forced collections, told apart by `callee`.
  std::vector<SiteTrack> origin_sites;
};

}  // namespace ep::report
