#include "daemon/service/single_recording.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/text.hpp"
#include "config/load.hpp"
#include "sinks/factory.hpp"

namespace ep::daemon {
namespace {

std::string temporary_folder() {
  const std::string folder = config::process_environment("TMPDIR").value_or("");
  return folder.empty() ? "/tmp" : folder;
}

}  // namespace

SingleRecording::SingleRecording(Request request)
    : request_(std::move(request)),
      table_(
          std::make_shared<ProcessTable>(ProcessTable::Handlers{.found = [this](const ProcessPtr& process) {
            if (!request_.command.empty() && !recording_ && interruptions_ == 0) begin(process);
          }})) {}

Status SingleRecording::check_output() const {
  if (request_.stream >= 0) return {};
  const std::string folder = parent_directory(request_.output);
  if (access(folder.c_str(), W_OK | X_OK) != 0) return os_error("cannot write to " + folder, errno);
  if (struct stat info{}; stat(request_.output.c_str(), &info) == 0 && !S_ISREG(info.st_mode)) {
    return fail("cannot write {}: it is there, and is not a regular file", request_.output);
  }
  return {};
}

void SingleRecording::interrupted() {
  // If the pipe's reader has stopped reading, a finished recording would wait for ever. So a signal closes
  // the sink.
  if (request_.stream >= 0 && recording_ && recording_->finished())
    sink_->close(monotonic_now() + second, {});
  // The first signal stops the recording normally. The second does not wait for the runtime's last events.
  if (++interruptions_ > 1 && recording_ && !recording_->finished()) recording_->abort();
  changed_.notify();
}

io::Task<> SingleRecording::run() {
  io::on_signals({SIGINT, SIGTERM, SIGHUP}, [this](int) { interrupted(); });
  Status status = check_output();
  if (status && request_.command.empty()) {
    status = co_await attach();
  } else if (status) {
    status = co_await launch();
  }
  if (status) status = co_await record();
  if (!status) ending_.error = status.error();
  if (!port_folder_.empty()) co_await wait_for_command();
  table_->stop();
}

io::Task<Status> SingleRecording::attach() {
  const Result<std::string> socket = request_.pid != 0 ? ipc::find_socket_of(request_.pid) : Error{};
  if (socket) {
    table_->add_socket(*socket);
  } else if (request_.pid != 0) {
    // It may be in another PID namespace, and share only its TMPDIR.
    const auto paths = ipc::list_diagnostic_sockets(temporary_folder());
    const std::string stem = fmt::format("dotnet-diagnostic-{}-", request_.pid);
    for (size_t i = 0; paths && i < paths->size(); ++i) {
      if (file_name((*paths)[i]).starts_with(stem)) table_->add_socket((*paths)[i]);
    }
  } else {
    config::Discovery discovery;
    discovery.directories.push_back(temporary_folder());
    std::ignore = table_->configure(discovery);
  }
  co_await table_->settle(monotonic_now() + 6 * second);
  const Result<ProcessPtr> process = choose_process();
  if (!process && request_.pid != 0 && !socket && table_->unreachable().empty() &&
      table_->processes().empty()) {
    co_return fail("cannot trace pid {}: {}", request_.pid, socket.error().message);
  }
  if (!process) co_return process.error();
  begin(*process);
  co_return Status();
}

Result<ProcessPtr> SingleRecording::choose_process() const {
  std::vector<ProcessPtr> candidates = table_->processes();
  if (request_.pid == 0) {
    std::erase_if(candidates, [&](const ProcessPtr& process) {
      return !glob_match(request_.name, process->facts().name);
    });
  }
  if (candidates.size() == 1) return candidates.front();
  std::vector<std::string> listed;
  listed.reserve(candidates.size());
  for (const ProcessPtr& process : candidates) listed.push_back(process->label());
  if (!candidates.empty()) return fail("several processes match: {}; choose one with -p", join(listed, ", "));
  if (request_.pid == 0) {
    return fail(
        "no .NET process named '{}' has a socket in {}; `eventpiped ps --host` lists all, and -p takes any",
        request_.name, temporary_folder());
  }
  const std::vector<Unreachable> unreachable = table_->unreachable();
  return fail("cannot trace pid {}: {}", request_.pid,
              unreachable.empty() ? "nothing listens on its diagnostic socket" : unreachable.front().reason);
}

io::Task<Status> SingleRecording::launch() {
  // The runtime cuts a long path, and splits its list of ports at commas and semicolons.
  std::string folder = temporary_folder();
  if (folder.size() > 70 || !folder.starts_with('/') || folder.find_first_of(",;") != std::string::npos)
    folder = "/tmp";
  folder += "/eventpiped-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) co_return os_error("cannot create " + folder, errno);
  port_folder_ = folder;
  config::Discovery discovery;
  discovery.listen.emplace().path = folder + "/port";
  Status status = table_->configure(discovery);
  launched_.on_exit = [this] { changed_.notify(); };
  if (status) status = launched_.start(request_.command, folder + "/port", !request_.policy.stacks);
  if (!status) {
    ending_.command_status = status.error().code == ENOENT ? 127 : 126;
    co_return status;
  }
  while (!recording_ && !launched_.exit_status() && interruptions_ == 0) co_await changed_.wait();
  // A script may exit before the app that it started in the background has connected.
  if (!recording_ && interruptions_ == 0) co_await changed_.wait(monotonic_now() + 500 * millisecond);
  if (!recording_)
    co_return fail(
        "no .NET runtime connected; tracing from the start needs .NET 5 or later, with diagnostics on");
  co_return Status();
}

io::Task<> SingleRecording::wait_for_command() {
  // Runtimes that the command starts later wait to be resumed, so `record` runs until the command ends.
  const int before = interruptions_;
  while (!ending_.command_status && !launched_.exit_status() && interruptions_ == before)
    co_await changed_.wait();
  if (!ending_.command_status) ending_.command_status = launched_.exit_status().value_or(128 + SIGINT);
  co_await table_->settle(monotonic_now() + second);
  table_->close_listener();
  rmdir(port_folder_.c_str());
}

void SingleRecording::begin(const ProcessPtr& process) {
  if (request_.output.empty()) {
    request_.output =
        fmt::format("{}_{}.nettrace", path_component(process->facts().name), compact_utc(utc_now()));
  }
  sink_ = request_.stream >= 0 ? sinks::make_single_stream_sink(FileDescriptor(request_.stream))
                               : sinks::make_single_file_sink(request_.output);
  recording_ = std::make_shared<Recording>(std::make_shared<Attachment>(process), request_.policy);
  recording_->always_write();
  recording_->outputs().set_destinations({{sink_, true}}, {});
  recording_->start({.files_whole = [this](const std::vector<std::string>& files) {
    if (!files.empty()) ending_.file = files.front();
    file_closed_ = true;
    changed_.notify();
  }});
  changed_.notify();
}

io::Task<Status> SingleRecording::record() {
  const Timestamp began = monotonic_now();
  const Timestamp end = request_.policy.duration ? began + *request_.policy.duration : never;
  std::optional<Error> failure;
  while (!file_closed_) {
    const RecordingStatus status = recording_->status();
    if (!failure && status.state == RecordingState::failed && !status.warnings.empty())
      failure = {status.warnings.back()};
    if (const std::string problem = sink_->ledger().tally().problem; !failure && !problem.empty())
      failure = {problem};
    if (failure || interruptions_ > 0 || monotonic_now() >= end) recording_->stop();
    if (request_.show_progress) request_.show_progress(recording_.get());
    const Timestamp next_look = monotonic_now() + 250 * millisecond;
    co_await changed_.wait(recording_->stopping() ? next_look : std::min(end, next_look));
  }
  if (request_.show_progress) request_.show_progress(nullptr);
  co_await recording_->process()->wait_for_sessions_to_end(monotonic_now() + second);

  const sinks::Tally tally = sink_->ledger().tally();
  ending_.events = tally.delivered;
  ending_.lost = recording_->status().totals.all_lost() + tally.dropped();
  if (!failure && (ending_.file.empty() || !tally.problem.empty())) failure = {tally.problem};
  if (failure) co_return *failure;
  co_return Status();
}

}  // namespace ep::daemon
