// What the commands that read stored traces have in common.
#pragma once

#include "analysis/traces/event_filter.hpp"
#include "analysis/traces/trace_files.hpp"
#include "daemon/cli/locations.hpp"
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
  std::string pid;
  std::string instance;
  Locations locations;  // of the daemon, whose traces are read if there is no path

  // PATH..., the choice of a time and a process, the command's own, and the daemon's locations.
  std::vector<Option> options(const std::vector<Option>& more);
  // These fail with the code EINVAL for a bad argument. See SurveyOptions for `max_held_files`.
  Result<analysis::SurveyOptions> survey_options() const;
  Result<SelectedTraces> select(ProgressLine& line, size_t max_held_files = SIZE_MAX) const;
};

// --provider, --event and --where.
std::vector<Option> filter_options(analysis::EventChoice& choice);

// As report_error(), with the status for bad usage where the code is EINVAL.
int report_trace_error(const Error& error);
// Prints each, and gives the exit status.
int report_errors(const std::vector<Error>& errors);

}  // namespace ep::cli
