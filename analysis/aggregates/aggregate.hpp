#pragma once

#include "analysis/aggregates/model.hpp"
#include "analysis/traces/trace_files.hpp"

namespace ep::report {

struct AnalysisOptions {
  analysis::TimeRange range;
  analysis::Progress* progress = nullptr;
  uint64_t spare_memory = UINT64_MAX;  // a heap snapshot is analysed only if that fits in it
  std::vector<std::string> own_code;   // globs
};

// Reads the traces once. There is one result for each process that has events in the range, in order of time.
Result<std::vector<Aggregates>> aggregate(const analysis::Traces& traces,
                                          const AnalysisOptions& options = {});

}  // namespace ep::report
