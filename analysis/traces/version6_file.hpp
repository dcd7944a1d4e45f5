// Everything else here reads version 4, with one process in a trace. So a file of version 6 is split into
// such traces, in a temporary file.
#pragma once

#include "analysis/traces/trace_files.hpp"

namespace ep::analysis {

bool is_version6(const TraceSource& source);

// One trace for each process that has events. Fails if there is none.
Result<std::vector<TraceFile>> survey_version6(const TraceSource& source);

}  // namespace ep::analysis
