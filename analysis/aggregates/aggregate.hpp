#pragma once

#include "analysis/aggregates/model.hpp"
#include "analysis/traces/trace_files.hpp"

namespace ep::report {

// Reads the traces once. There is one result for each process that has events in `range`, in order of time.
Result<std::vector<Aggregates>> aggregate(const analysis::Traces& traces,
                                          const analysis::TimeRange& range = {},
                                          analysis::Progress* progress = nullptr);

}  // namespace ep::report
