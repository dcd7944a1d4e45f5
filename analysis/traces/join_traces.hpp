#pragma once

#include "analysis/traces/event_filter.hpp"
#include "analysis/traces/process_reader.hpp"

namespace ep::analysis {

// Takes the next piece of some output. False stops the writer.
using WriteBytes = std::function<bool(Bytes)>;

// One nettrace stream of the process's events in `range`, with the names that they need. Gives the number of
// events; with none, nothing is written.
Result<uint64_t> join_traces(const TracedProcess& process, const TimeRange& range, EventFilter filter,
                             Progress* progress, const WriteBytes& write);

// The file as it is up to its last whole block, decompressed, and then ended properly if it was not.
Status repair_trace(const TraceFile& file, Progress* progress, const WriteBytes& write);

}  // namespace ep::analysis
