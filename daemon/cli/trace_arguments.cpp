#include "daemon/cli/trace_arguments.hpp"

#include <cerrno>

#include "base/text.hpp"
#include "daemon/cli/daemon_files.hpp"
#include "ipc/procfs.hpp"

namespace ep::cli {

std::vector<Option> TraceArguments::options(const std::vector<Option>& more) {
  std::vector<Option> all{
      {.names = "path",
       .help = "A trace, a folder to search for them, or a tar from `export`. Default: the daemon's own",
       .value = &paths,
       .placeholder = "PATH"},
      {"--since", "Leave out what is earlier: RFC 3339, +2s from the start or -5m from the end", &since,
       "TIME"},
      {"--until", "Leave out what is later", &until, "TIME"},
      {"-p,--process-id", "Only this process", &pid, "PID"},
      {"--instance", "Only the process whose instance starts so", &instance, "PREFIX"}};
  all.insert(all.end(), more.begin(), more.end());
  for (const Option& option : locations.options()) all.push_back(option);
  return all;
}

std::vector<Option> filter_options(analysis::EventChoice& choice) {
  return {{"--provider", "Only the events of these providers; may be repeated", &choice.providers, "GLOB"},
          {"--event", "Only the events with these names or ids; may be repeated", &choice.events, "GLOB"},
          {"--where", "Only the events whose field matches; may be repeated, and all must hold",
           &choice.conditions, "FIELD=GLOB"}};
}

Result<analysis::SurveyOptions> TraceArguments::survey_options() const {
  const auto times = analysis::parse_time_selection(since, until);
  if (!times) return Error{times.error().message, EINVAL};
  const auto number = static_cast<uint32_t>(ipc::procfs::leading_number(pid));
  if (!pid.empty() && (number == 0 || std::to_string(number) != pid))
    return Error{fmt::format("-p: '{}' is not a process id", pid), EINVAL};
  return analysis::SurveyOptions{*times, lowercase(instance), number};
}

Result<SelectedTraces> TraceArguments::select(ProgressLine& line, size_t max_held_files) const {
  Result<analysis::SurveyOptions> wanted = survey_options();
  if (!wanted) return wanted.error();
  wanted->max_held_files = max_held_files;
  wanted->progress = line.progress();
  Result<DaemonFiles> held = paths.empty() ? list_daemon_files(locations) : DaemonFiles();
  if (!held) return held.error();
  auto traces = paths.empty() ? analysis::survey_traces(std::move(held->list), *wanted)
                              : analysis::find_traces(paths, *wanted);
  line.clear();
  if (!traces) return traces.error();
  const auto range = wanted->times.resolve(traces->span);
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
