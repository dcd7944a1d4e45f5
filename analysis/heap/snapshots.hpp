// From a process's files to the summary of its heap.
#pragma once

#include "analysis/heap/summary.hpp"
#include "analysis/heap/walks.hpp"
#include "analysis/traces/trace_files.hpp"

namespace ep::heap {

// The latest whole walk, compared with the earliest if there are several. If none is whole, the summary has
// only the latest one's problem. Absent if there is no walk. A walk is not read if that would exceed
// `spare_memory`.
std::optional<Summary> summarize_walks(const EventPass& pass, const Walks& walks, uint64_t spare_memory,
                                       Nanos utc_offset = 0);

// The same for the walks that start in `range`.
std::optional<Summary> summarize_snapshots(const analysis::TracedProcess& process,
                                           const analysis::TimeRange& range, uint64_t spare_memory);

// The process without the files of our own heap snapshots, whose collections are not the app's doing.
analysis::TracedProcess without_snapshots(analysis::TracedProcess process);

}  // namespace ep::heap
