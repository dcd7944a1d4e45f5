#pragma once

#include "daemon/process/process_facts.hpp"
#include "daemon/process/start_up.hpp"
#include "daemon/process/thread_table.hpp"
#include "ipc/client.hpp"

namespace ep::daemon {

// One runtime, from when it is found until it ends: who it is, and whether it lives.
class Process : public std::enable_shared_from_this<Process> {
 public:
  // `predates_daemon` is true if an earlier daemon may have left sessions in it.
  // Without `kubelet_logs` its pod is not looked for.
  explicit Process(bool predates_daemon = false, std::string kubelet_logs = "")
      : predates_daemon_(predates_daemon), kubelet_logs_(std::move(kubelet_logs)) {}

  ipc::Client& client() { return client_; }
  const ipc::Client& client() const { return client_; }
  const ProcessFacts& facts() const { return facts_; }
  // "Shop.Api (pid 17)"
  std::string label() const;
  // In our PID namespace; 0 when it is not visible from there.
  int host_pid() const { return client_.route().peer().pid; }
  uint32_t uid() const { return client_.route().peer().uid; }

  // Fills in facts(). Called again, it refreshes the name, which a runtime does not know until it has
  // started.
  io::Task<Status> identify();
  bool identified() const { return !facts_.name.empty(); }
  // Why facts() has no environment, if that could not be read.
  const std::optional<Error>& environment_failure() const { return environment_failure_; }
  bool predates_daemon() const { return predates_daemon_; }

  // Waits until the process has exited.
  io::Task<> wait_for_exit();
  // Call this on any sign that the process is exiting. wait_for_exit() then checks it often for a while.
  void suspect_exit();
  bool is_suspected() const { return monotonic_now() < suspected_until_; }
  bool gone() const { return gone_; }
  // Its sessions ended without the end tag that an orderly exit gives them, or it had none and is known to
  // have crashed or been killed.
  bool vanished() const { return saw_cut_stream_ && !saw_end_tag_; }
  bool shut_down_in_order() const { return saw_end_tag_; }
  void note_crash_or_kill() { saw_cut_stream_ = true; }
  // Its pidfd, once it is gone. There is none if it is not in our PID namespace.
  FileDescriptor take_pid_file() { return std::move(pid_file_); }

  // A suspended app is not resumed while a source is opening. An open session shows that the process is
  // alive.
  void source_opening() { ++opening_sources_; }
  void source_settled();
  void session_opened();
  enum class SessionEnd : uint8_t { by_us, end_tag, cut };
  void session_ended(SessionEnd how);
  int opening_sources() const { return opening_sources_; }
  int open_sessions() const { return open_sessions_; }
  // Waits until no source is opening, so that a suspended app is resumed with its sessions open.
  io::Task<> wait_for_sources(Timestamp deadline);
  // Wait for this before exiting. Shared sessions stop a little after the last recording, and a session whose
  // socket is closed without a stop stays in the app.
  io::Task<> wait_for_sessions_to_end(Timestamp deadline);

  // Notified when any of the above changes.
  io::Signal changed;
  StartUp start_up;
  ThreadTable threads;

 private:
  io::Task<> watch_pid(std::shared_ptr<io::Stream> pid_stream);
  io::Task<> read_from_proc(ipc::ProcessInfo& info, bool with_environment);
  io::Task<> read_pod();
  bool seems_alive();

  ipc::Client client_;
  ProcessFacts facts_;
  bool predates_daemon_;
  std::string kubelet_logs_;
  std::optional<Error> environment_failure_;
  int opening_sources_ = 0;
  int open_sessions_ = 0;
  bool saw_end_tag_ = false;
  bool saw_cut_stream_ = false;
  bool hung_up_ = false;
  bool pid_watched_ = false;
  FileDescriptor pid_file_;
  Timestamp pid_exited_at_ = never;
  Timestamp suspected_until_ = 0;
  bool gone_ = false;
};

using ProcessPtr = std::shared_ptr<Process>;

}  // namespace ep::daemon
