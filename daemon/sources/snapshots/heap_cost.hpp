// What a heap snapshot will cost an app, and whether the app can spare it. docs/memory.md gives the figures.
#pragma once

#include "analysis/events/heap_events.hpp"
#include "daemon/process/cgroup.hpp"

namespace ep::daemon {

struct HeapSituation {
  uint64_t heap_bytes = 0;  // an upper bound
  Usage memory;             // of the tightest limit on the app
  int runtime_major = 0;
  uint64_t largest_buffer = 0;  // the policy's
  bool force = false;
};

// The buffer never exceeds the app's spare memory, so a forced snapshot is cut short and the app lives. Fails
// with ENOSPC, giving the figures.
Result<analysis::HeapSnapshotPlan> plan_heap_snapshot(const HeapSituation& situation);

}  // namespace ep::daemon
