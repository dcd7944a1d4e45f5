#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/log.hpp"
#include "base/text.hpp"
#include "config/record_options.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/service/single_recording.hpp"
#include "daemon/sources/eventpipe/standby.hpp"
#include "ipc/procfs.hpp"

namespace ep::cli {
namespace {

struct RecordArguments {
  config::RecordOptions policy;
  daemon::SingleRecording::Request request;
  std::string pid;
};

// Gives a descriptor for the trace alone. What a launched command prints then goes to standard error.
Result<int> take_standard_output() {
  if (isatty(STDOUT_FILENO) == 1)
    return fail("a trace is binary, and standard output is a terminal; use -o FILE or redirect it");
  const int stream = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (stream < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
    return os_error("cannot use standard output", errno);
  return stream;
}

void show_recording_progress(const daemon::Recording* recording) {
  fmt::print(stderr, "\r\x1b[K");
  if (recording == nullptr) return;
  const daemon::RecordingStatus status = recording->status();
  fmt::print(stderr, "{}: {}s, {} events, {}, {} lost. {}", printable(recording->process()->label()),
             (utc_now() - status.started) / second, status.totals.events, format_size(status.totals.bytes),
             status.totals.all_lost(),
             recording->stopping() ? "Finishing the file..." : "Ctrl-C finishes the file.");
}

int record_one(RecordArguments arguments) {
  daemon::SingleRecording::Request& request = arguments.request;
  const int targets =
      (arguments.pid.empty() ? 0 : 1) + (request.name.empty() ? 0 : 1) + (request.command.empty() ? 0 : 1);
  if (targets != 1)
    return report_error({"record needs exactly one of -p PID, -n NAME and -- COMMAND"}, exit_usage);
  if (!arguments.pid.empty()) {
    request.pid = static_cast<int>(ipc::procfs::leading_number(arguments.pid));
    if (request.pid <= 0 || std::to_string(request.pid) != arguments.pid) {
      return report_error(fail("-p: '{}' is not a process id", arguments.pid), exit_usage);
    }
  }
  auto policy = config::record_policy(arguments.policy);
  if (!policy) return report_error(policy.error(), exit_usage);
  request.policy = std::move(*policy);
  if (isatty(STDERR_FILENO) == 1 && request.command.empty()) request.show_progress = show_recording_progress;

  const bool streams =
      request.output == "-" || request.output == "/dev/stdout" || request.output == "/dev/fd/1";
  if (streams) {
    const Result<int> stream = take_standard_output();
    if (!stream) return report_error(stream.error(), exit_usage);
    request.stream = *stream;
  }

  log::set_level(log::Level::warning);
  daemon::standby::start();
  log::write_in_background();
  // Never destroyed: tasks that are still waiting refer to it.
  static auto& recording = *new daemon::SingleRecording(std::move(request));
  io::run(recording.run());
  log::flush();
  const daemon::SingleRecording::Ending& ending = recording.ending();
  if (!ending.file.empty()) {
    fmt::print(stderr, "Recorded {} events, {} lost.\n", ending.events, ending.lost);
    // After a launched command, the path goes to standard error, so that standard output holds only the
    // command's output.
    if (!streams) fmt::print(ending.command_status ? stderr : stdout, "{}\n", ending.file);
  }
  if (ending.error) report_error(*ending.error);
  const int own_status = ending.error ? exit_failure : exit_success;
  return ending.command_status.value_or(0) != 0 ? ending.command_status.value_or(0) : own_status;
}

}  // namespace

Command record_command() {
  const auto arguments = std::make_shared<RecordArguments>();
  config::RecordOptions& policy = arguments->policy;
  return {
      "record",
      "Make one recording, without a daemon",
      {"eventpiped record -n Shop.Api --preset gc,contention --cpu --duration 30s -o shop.nettrace",
       "eventpiped record -p 1234 --providers Shop-Orders:0x3:5 --no-stacks --no-rundown",
       "eventpiped record --preset startup -- dotnet Shop.Api.dll"},
      {
          {"-p,--process-id", "The process to trace", &arguments->pid, "PID"},
          {"-n,--name", "The same, by its name in `ps`; a glob", &arguments->request.name, "NAME"},
          {"command", "After --, a command to start and trace from its first instruction",
           &arguments->request.command, "COMMAND"},
          {"-o,--output", "A file, or - for standard output. Default: NAME_TIME.nettrace",
           &arguments->request.output, "FILE"},
          {"--preset", "Presets, as in a policy: gc, allocations, contention, startup and others",
           &policy.presets, "LIST"},
          {"--cpu", "Sample the CPU, as `cpu: true` does", &policy.cpu},
          {"--providers", "As dotnet-trace: Name[:Keywords[:Level[:key=value;...]]],...", &policy.providers,
           "LIST"},
          {"--profile", "As dotnet-trace: dotnet-common, gc-verbose, gc-collect and others", &policy.profiles,
           "LIST"},
          {"--clrevents", "As dotnet-trace: the runtime's keywords, joined by +", &policy.clrevents, "LIST"},
          {"--clreventlevel", "The level for --clrevents", &policy.clreventlevel, "LEVEL"},
          {"--buffersize", "The ceiling of the buffer in the app, in MiB. Default: 256", &policy.buffersize,
           "SIZE"},
          {"--duration", "As 30s or dd:hh:mm:ss. Default: until Ctrl-C or the process ends", &policy.duration,
           "TIME"},
          {"--stacks,!--no-stacks", "Collect a stack with each event. Default: on", &policy.stacks},
          {"--rundown,!--no-rundown", "Collect method names. Default: on", &policy.rundown},
      },
      [arguments] { return record_one(*arguments); }};
}

}  // namespace ep::cli
