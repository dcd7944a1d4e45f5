#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>

#include "analysis/traces/tar.hpp"
#include "analysis/traces/trace_input.hpp"
#include "base/text.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/daemon_files.hpp"
#include "daemon/cli/output_file.hpp"
#include "daemon/cli/trace_arguments.hpp"
#include "daemon/control/command_output.hpp"

namespace ep::cli {
namespace {

struct ExportArguments : TraceArguments {
  std::string output;
};

struct Exported {
  analysis::TraceSource source;
  bool is_open = false;
};

// The daemon's files that reach into the wanted time.
Result<std::vector<Exported>> choose_for_export(analysis::TraceList list,
                                                const analysis::SurveyOptions& options,
                                                std::vector<Error>& errors) {
  const std::vector<analysis::ListedTrace> others = std::move(list.others);
  analysis::Traces traces{.errors = list.errors, .span = {utc_now(), utc_now()}};
  if (!list.traces.empty()) {
    Result<analysis::Traces> surveyed = analysis::survey_traces(std::move(list), options);
    if (!surveyed && others.empty()) return surveyed.error();
    if (surveyed) traces = std::move(*surveyed);
    if (!surveyed && traces.errors.empty()) traces.errors.push_back(surveyed.error());
  }
  errors = traces.errors;
  for (const analysis::ListedTrace& other : others)
    traces.span.since = std::min(traces.span.since, other.bounds.since);
  const Result<analysis::TimeRange> range = options.times.resolve(traces.span);
  if (!range) return Error{range.error().message, EINVAL};

  std::vector<Exported> chosen;
  for (const analysis::TracedProcess& process : traces.processes) {
    for (const analysis::TraceFile& file : process.files) {
      if (!range->overlaps(file.span())) continue;
      chosen.push_back({file, file.is_open});
      if (file.is_open) chosen.back().source.size = file.whole_bytes;
    }
  }
  for (const analysis::ListedTrace& other : others) {
    if (range->overlaps(other.bounds))
      chosen.push_back({other.source, other.source.path.ends_with(".partial")});
  }
  if (!chosen.empty()) return chosen;
  return fail("no file reaches into that time; they span {} to {}", rfc3339(traces.span.since),
              rfc3339(traces.span.until));
}

// The sink's name, and then the path below its directory.
std::string name_in_archive(const std::string& path, const daemon::Holdings& holdings) {
  for (const daemon::SinkHolding& holding : holdings) {
    const std::string folder = holding.directory + (holding.directory.ends_with('/') ? "" : "/");
    if (path.starts_with(folder)) return holding.sink + "/" + path.substr(folder.size());
  }
  return path.substr(1);
}

Status add_to_archive(analysis::TarWriter& archive, Exported file, const daemon::Holdings& holdings) {
  std::string path = file.source.path;
  if (file.source.container)
    return archive.add(name_in_archive(path, holdings), utc_now(), file.source.container->get(),
                       file.source.extents.front());
  Result<FileDescriptor> opened = open_file(path, O_RDONLY);
  for (const std::string& finished : analysis::finished_names(file.source.path)) {
    if (opened) break;
    opened = open_file(path = finished, O_RDONLY);
    file.is_open = false;
  }
  struct stat info{};
  if (!opened || fstat(opened->get(), &info) != 0) return opened ? os_error(path, errno) : opened.error();
  // In an archive, that suffix says that the file's end was still to come, and so that nothing is lost.
  if (!file.is_open && path.ends_with(".partial")) path.resize(path.rfind('.'));
  return archive.add(name_in_archive(path, holdings), info.st_mtime * second, opened->get(),
                     {0, file.is_open ? file.source.size : static_cast<uint64_t>(info.st_size)});
}

// Whoever gets the archive may never see this command's standard error.
Status add_errors(analysis::TarWriter& archive, const std::vector<Error>& errors) {
  std::string text;
  for (const Error& error : errors) text += printable(error.message) + "\n";
  const FileDescriptor file(memfd_create("errors", MFD_CLOEXEC));
  if (Status written = write_all(file.get(), as_bytes(text)); !written) return written;
  return archive.add("errors.txt", utc_now(), file.get(), {0, text.size()});
}

int run_export(const ExportArguments& arguments) {
  const Result<analysis::SurveyOptions> options = arguments.survey_options();
  if (!options) return report_trace_error(options.error());
  OutputFile output;
  if (const Status opened = output.open(arguments.output, OutputFile::Content::binary, {}); !opened)
    return report_trace_error(opened.error());
  Result<DaemonFiles> held = list_daemon_files(arguments.locations);
  if (!held) return report_error(held.error());
  std::vector<Error> errors;
  const Result<std::vector<Exported>> files = choose_for_export(std::move(held->list), *options, errors);
  if (!files) return report_trace_error(files.error());

  analysis::TarWriter archive([&](Bytes bytes) { return output.write(bytes); });
  Status status;
  for (const Exported& file : *files) {
    status = add_to_archive(archive, file, held->holdings);
    if (!status && status.error().code != ENOENT && status.error().code != EACCES) break;
    if (!status) errors.push_back(fail("{}, so it is left out", status.error().message));
    status = {};
  }
  if (status && !errors.empty()) status = add_errors(archive, errors);
  if (status) status = archive.finish();
  // The output knows why a write failed.
  if (status || status.error().code == EPIPE) status = output.finish();
  const int exit_status = report_errors(errors);
  return status ? exit_status : report_error(status.error(), daemon::exit_cut_output);
}

}  // namespace

Command export_command() {
  const auto arguments = std::make_shared<ExportArguments>();
  Command command{"export",
                  "Pack the daemon's files and rings into one tar, which `report` reads",
                  {"eventpiped export --since -15m -o incident.tar",
                   "kubectl exec POD -c eventpiped -- eventpiped export --since -15m > incident.tar"},
                  {{"--since", "Leave out files that end earlier: RFC 3339, or -5m from the end",
                    &arguments->since, "TIME"},
                   {"--until", "Leave out files that begin later", &arguments->until, "TIME"},
                   {"-o,--output", "Write here instead of to standard output", &arguments->output, "FILE"}},
                  [arguments] { return run_export(*arguments); }};
  for (const Option& option : arguments->locations.options()) command.options.push_back(option);
  return command;
}

}  // namespace ep::cli
