#pragma once

#include "analysis/report/model.hpp"
#include "analysis/traces/trace_files.hpp"

namespace ep::report {

// One report for each process that has events in `range`: those with findings first, then in order of time.
Result<std::vector<ProcessReport>> analyze(const analysis::Traces& traces,
                                           const analysis::TimeRange& range = {},
                                           analysis::Progress* progress = nullptr);

}  // namespace ep::report
