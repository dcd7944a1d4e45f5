#pragma once

#include "analysis/aggregates/model.hpp"
#include "analysis/traces/trace_files.hpp"

namespace ep::report {

// Reads the traces once. There is one result for each process that has events in `range`, in order of time.
// A heap snapshot is analysed only if that fits in `spare_memory`.
Result<std::vector<Aggregates>> aggregate(const analysis::Traces& traces,
                                          const analysis::TimeRange& range = {},
                                          analysis::Progress* progress = nullptr,
                                          uint64_t spare_memory = UINT64_MAX);

}  // namespace ep::report
