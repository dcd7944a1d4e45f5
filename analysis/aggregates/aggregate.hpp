#pragma once

#include "analysis/aggregates/model.hpp"
#include "analysis/traces/trace_files.hpp"

namespace ep::analysis {
class PdbFiles;
}

namespace ep::report {

struct AnalysisOptions {
  analysis::TimeRange range;
  analysis::Progress* progress = nullptr;
  uint64_t spare_memory = UINT64_MAX;  // a heap snapshot is analysed only if that fits in it
  std::vector<std::string> own_code;   // globs
  analysis::PdbFiles* pdbs = nullptr;  // without, there are no source lines
};

// The files of one process: ours, and then any from other tools.
using ProcessTraces = std::vector<const analysis::TracedProcess*>;

// The processes whose files reach into the range, in order of time. It fails if there is none.
Result<std::vector<ProcessTraces>> processes_in(const analysis::Traces& traces,
                                                const analysis::TimeRange& range);

Result<Aggregates> aggregate(const ProcessTraces& traces, const AnalysisOptions& options);

}  // namespace ep::report
