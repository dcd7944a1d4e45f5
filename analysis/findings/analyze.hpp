#pragma once

#include "analysis/findings/finding.hpp"
#include "analysis/traces/trace_files.hpp"

namespace ep::report {

struct ProcessReport : Aggregates {
  Findings findings;  // the app's problems, costliest first, then those of the tracing
  std::vector<Note> missing;
  std::vector<Note> caveats;
  std::vector<Check> checks;
};

// Applies every rule.
ProcessReport diagnose(Aggregates process);

// One report for each process that has events in `range`: those with findings first, then in order of time.
Result<std::vector<ProcessReport>> analyze(const analysis::Traces& traces,
                                           const analysis::TimeRange& range = {},
                                           analysis::Progress* progress = nullptr,
                                           uint64_t spare_memory = UINT64_MAX);

}  // namespace ep::report
