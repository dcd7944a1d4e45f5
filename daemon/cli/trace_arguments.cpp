#include "daemon/cli/trace_arguments.hpp"

#include <cerrno>

namespace ep::cli {

std::vector<Option> TraceArguments::options(const std::vector<Option>& more) {
  std::vector<Option> all{
      {.names = "path",
       .help = "A trace (.nettrace or .nettrace.zst), or a folder to search for them",
       .value = &paths,
       .placeholder = "PATH",
       .required = true},
      {"--since", "Leave out what is earlier: RFC 3339, +2s from the start or -5m from the end", &since,
       "TIME"},
      {"--until", "Leave out what is later", &until, "TIME"}};
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

Result<SelectedTraces> TraceArguments::select(ProgressLine& line) const {
  const auto selection = analysis::parse_time_selection(since, until);
  if (!selection) return Error{selection.error().message, EINVAL};
  auto traces = analysis::find_traces(paths, line.progress());
  line.clear();
  if (!traces) return traces.error();
  const auto range = selection->resolve(traces->span);
  if (!range) return Error{range.error().message, EINVAL};
  return SelectedTraces{std::move(*traces), *range};
}

int report_trace_error(const Error& error) {
  return report_error(error, error.code == EINVAL ? exit_usage : exit_failure);
}

int report_errors(const std::vector<Error>& errors) {
  for (const Error& error : errors) report_error(error);
  return errors.empty() ? exit_success : exit_failure;
}

}  // namespace ep::cli
