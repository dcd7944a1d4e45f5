// What the commands that read stored traces have in common.
#pragma once

#include "analysis/traces/trace_files.hpp"
#include "daemon/cli/command.hpp"
#include "daemon/cli/progress.hpp"

namespace ep::cli {

struct SelectedTraces {
  analysis::Traces traces;
  analysis::TimeRange range;
};

struct TraceArguments {
  std::vector<std::string> paths;
  std::string since;
  std::string until;

  // PATH..., --since and --until, followed by the command's own.
  std::vector<Option> options(const std::vector<Option>& more);
  // Scans the files. A bad time has the code EINVAL.
  Result<SelectedTraces> select(ProgressLine& line) const;
};

// As report_error(), with the status for bad usage where the code is EINVAL.
int report_trace_error(const Error& error);
// Prints each, and gives the exit status.
int report_errors(const std::vector<Error>& errors);

}  // namespace ep::cli
