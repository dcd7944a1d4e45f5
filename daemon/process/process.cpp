#include "daemon/process/process.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "daemon/process/pod.hpp"
#include "daemon/process/proc_reader.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos exit_probe_interval = 2 * second;
// A child may have inherited a session's socket, and then no end of the stream ever comes.
constexpr Nanos drain_after_exit = 2 * second;

// "dotnet /app/Shop.Api.dll --port 80" is Shop.Api.
std::string name_from_command_line(std::string_view command_line) {
  const auto words = split(command_line, ' ');
  std::string_view name = file_name(words.front());
  const auto assembly =
      std::ranges::find_if(words, [](std::string_view word) { return word.ends_with(".dll"); });
  if (assembly != words.end() && (name == "dotnet" || assembly == words.begin())) {
    name = file_name(assembly->substr(0, assembly->size() - 4));
  }
  return name.empty() ? "dotnet" : valid_utf8(name, 256);
}

// .NET Core 3.1 has no ProcessInfo, and so no cookie. One is derived from its socket file, which is also
// unique and stays the same when the daemon restarts.
ipc::ProcessInfo info_from_socket(const ipc::SocketFile& socket) {
  ipc::ProcessInfo info;
  const auto parts = split(file_name(socket.path), '-');
  if (parts.size() > 2) info.pid = static_cast<uint32_t>(ipc::procfs::leading_number(parts[2]));
  const std::string seed =
      fmt::format("{} {} {}", socket.identity.second, socket.created, socket.identity.first);
  const std::array<uint64_t, 2> halves{stable_hash(as_bytes(seed)), stable_hash(as_bytes(seed + seed))};
  info.cookie = std::bit_cast<Guid>(halves);
  info.version = "3.1";
  return info;
}

}  // namespace

std::string Process::label() const {
  return fmt::format("{} (pid {})", facts_.name, facts_.pid);
}

io::Task<> Process::read_from_proc(ipc::ProcessInfo& info, bool with_environment) {
  if (host_pid() == 0) co_return;
  const auto read = [pid = host_pid(), with_environment] {
    return std::pair(ipc::procfs::command_line(pid),
                     with_environment ? ipc::procfs::environment(pid) : ipc::Environment());
  };
  auto found = co_await read_proc(host_pid(), read);
  if (!found) co_return;
  auto& [line, environment] = *found;
  // The host's path as the runtime gave it is kept, because it is absolute and does not change after the
  // start. Only the arguments are taken from /proc.
  info.command_line += info.command_line.empty() ? line : line.substr(std::min(line.find(' '), line.size()));
  if (with_environment) client_.set_environment(std::move(environment));
}

// The kubelet makes a container's link just after it has started the container.
io::Task<> Process::read_pod() {
  constexpr int attempts = 4;
  if (host_pid() == 0 || kubelet_logs_.empty()) co_return;
  const auto search = [pid = host_pid(), logs = kubelet_logs_] {
    return find_pod(ipc::procfs::read(pid, "cgroup"), logs);
  };
  for (int attempt = 0; attempt < attempts; ++attempt) {
    if (attempt > 0) co_await io::sleep_for(100 * millisecond);
    auto job = search;
    auto found = co_await read_proc(host_pid(), std::move(job));
    if (!found) co_return;
    facts_.pod = std::move(found->labels);
    if (!found->link_is_due) co_return;
  }
}

io::Task<Status> Process::identify() {
  auto info = co_await client_.process_info();
  const auto& socket = client_.route().socket();
  const bool is_old = !info && info.error().code == ENOSYS && socket;
  if (is_old) info = info_from_socket(*socket);
  if (!info) co_return info.error();
  // .NET Core 3.1 does not report its command line, and cannot be suspended. The placeholder makes StartUp
  // treat it as having reached Main.
  const std::string own_command_line = is_old ? "unknown.dll" : info->command_line;
  // Until it has started, a runtime gives only the path of its host.
  if (is_old || info->command_line.find(' ') == std::string::npos) co_await read_from_proc(*info, is_old);

  if (!identified()) {
    // Only .NET 5 answers ProcessInfo without a version.
    const uint64_t major = info->version.empty() ? 5 : ipc::procfs::leading_number(info->version);
    facts_.major = static_cast<int>(std::clamp<uint64_t>(major, 3, 1000));
    client_.set_runtime_major(facts_.major);
    Status read;
    if (!is_old) read = co_await client_.read_environment();
    if (!read && read.error().code == ETIMEDOUT) co_return read;
    if (!read) environment_failure_ = read.error();
    co_await read_pod();
    facts_.environment = client_.environment();
    facts_.instance = info->cookie.text();
    facts_.pid = info->pid;
    facts_.version = info->version;
    const Timestamp now = monotonic_now();
    facts_.started = std::min(now, socket ? now - (utc_now() - socket->created) : now);
    facts_.starts_suspended = asks_to_be_suspended(facts_.environment);
    start_up.found(facts_.started, now, facts_.starts_suspended);
  }
  start_up.saw_command_line(own_command_line, monotonic_now());
  facts_.name =
      info->entry_assembly.empty() ? name_from_command_line(info->command_line) : info->entry_assembly;
  facts_.command_line = info->command_line;
  co_return Status();
}

io::Task<> Process::watch_pid(std::shared_ptr<io::Stream> pid_stream) {
  const Status exited = co_await pid_stream->readable();
  if (exited) pid_exited_at_ = monotonic_now();
  pid_watched_ = false;
  suspect_exit();
}

bool Process::seems_alive() {
  if (pid_exited_at_ != never)
    return open_sessions_ > 0 && monotonic_now() < pid_exited_at_ + drain_after_exit;
  if (open_sessions_ > 0) return true;
  // A paused process does not reconnect to the listener, but it is still there.
  if (pid_watched_ && !hung_up_ && !client_.route().socket()) return true;
  return client_.route().probe();
}

io::Task<> Process::wait_for_exit() {
  client_.route().on_hangup = [this] {
    hung_up_ = true;
    suspect_exit();
  };
  std::shared_ptr<io::Stream> pid_stream;
  if (FileDescriptor pid_file(static_cast<int>(syscall(SYS_pidfd_open, host_pid(), 0))); pid_file) {
    pid_stream = std::make_shared<io::Stream>(std::move(pid_file));
    pid_watched_ = true;
    io::spawn(shared_from_this(), watch_pid(pid_stream));
  }
  Timestamp next_probe = 0;
  while (true) {
    const Timestamp now = monotonic_now();
    const bool suspected = now < suspected_until_;
    const bool would_hear = pid_watched_ || open_sessions_ > 0;
    if ((suspected || !would_hear) && now >= next_probe) {
      if (!seems_alive()) break;
      next_probe = now + (suspected ? 20 * millisecond : exit_probe_interval);
    }
    const Timestamp suspicion = suspected_until_;
    co_await changed.wait(would_hear && !suspected ? never : next_probe);
    if (suspected_until_ != suspicion) next_probe = 0;
  }
  // A clean exit writes each stream's end tag, even if a child still holds the socket. So a session that is
  // still open means an abnormal exit.
  if (pid_exited_at_ != never && open_sessions_ > 0) saw_cut_stream_ = true;
  if (pid_stream) {
    pid_file_ = FileDescriptor(fcntl(pid_stream->descriptor(), F_DUPFD_CLOEXEC, 0));
    pid_stream->close();
  }
  client_.route().on_hangup = nullptr;
  gone_ = true;
  changed.notify();
}

void Process::suspect_exit() {
  suspected_until_ = monotonic_now() + drain_after_exit + 200 * millisecond;
  changed.notify();
}

void Process::source_settled() {
  if (--opening_sources_ == 0) changed.notify();
}

void Process::session_opened() {
  ++open_sessions_;
  // How earlier sessions ended does not show how the process will end, unless it is exiting now.
  if (!is_suspected()) saw_end_tag_ = saw_cut_stream_ = false;
}

void Process::session_ended(SessionEnd how) {
  --open_sessions_;
  saw_end_tag_ = saw_end_tag_ || how == SessionEnd::end_tag;
  saw_cut_stream_ = saw_cut_stream_ || how == SessionEnd::cut;
  if (how != SessionEnd::by_us) suspect_exit();
  changed.notify();
}

io::Task<> Process::wait_for_sessions_to_end(Timestamp deadline) {
  while (open_sessions_ + opening_sources_ > 0 && monotonic_now() < deadline) co_await changed.wait(deadline);
}

io::Task<> Process::wait_for_sources(Timestamp deadline) {
  while (opening_sources_ > 0 && monotonic_now() < deadline) co_await changed.wait(deadline);
}

}  // namespace ep::daemon
