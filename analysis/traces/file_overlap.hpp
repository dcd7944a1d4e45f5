// How two files of one process relate in time.
#pragma once

#include "analysis/traces/trace_files.hpp"

namespace ep::analysis {

bool same_policy(const TraceFile& a, const TraceFile& b);
bool ended(const TraceFile& file, nettrace::Ending ending);
// How far apart the times of one event can be in the two files.
Nanos skew_between(const TraceFile& a, const TraceFile& b);
// Whether an event can be in both. `a` must not start after `b`.
bool may_share_events(const TraceFile& a, const TraceFile& b);

}  // namespace ep::analysis
