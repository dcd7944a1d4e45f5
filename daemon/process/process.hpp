#pragma once

#include "daemon/process/process_facts.hpp"
#include "daemon/process/start_up.hpp"
#include "daemon/process/thread_table.hpp"
#include "ipc/client.hpp"

namespace ep::daemon {

class NameTracker;
class SharedSession;

// The times at which our own sessions had the runtime's sampler on, which suspends the app at each tick.
class SamplerWindows {
 public:
  void open(Timestamp time);
  void close(Timestamp time);
  bool contains(Timestamp time) const;

 private:
  int open_ = 0;
  std::deque<std::pair<Timestamp, Timestamp>> windows_;
};

// One runtime, from when it is found until it ends, with what its recordings share.
class Process : public std::enable_shared_from_this<Process> {
 public:
  explicit Process(ipc::Client client) : client_(std::move(client)) {}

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

  // Ends when the process has.
  io::Task<> wait_for_exit();
  // There is reason to think that it is ending.
  void suspect_exit();
  bool is_suspected() const { return monotonic_now() < suspected_until_; }
  bool gone() const { return gone_; }
  // Its sessions ended without the end tag that an orderly exit gives them.
  bool vanished() const { return saw_cut_stream_ && !saw_end_tag_; }

  // For sources.
  void source_opening() { ++opening_sources_; }
  void source_settled();
  void session_opened();
  enum class SessionEnd : uint8_t { by_us, end_tag, cut };
  void session_ended(SessionEnd how);
  int open_sessions() const { return open_sessions_; }
  // So that a suspended app is resumed with its sessions open.
  io::Task<> wait_for_sources(Timestamp deadline);
  // Shared sessions stop a little after the last recording, and one that is merely closed stays in the app.
  io::Task<> wait_for_sessions_to_end(Timestamp deadline);

  // Notified when any of the above changes.
  io::Signal changed;
  std::vector<std::string> warnings;
  StartUp start_up;
  ThreadTable threads;
  SamplerWindows sampler_windows;
  std::weak_ptr<NameTracker> names;
  std::array<std::weak_ptr<SharedSession>, 2> shared_sessions;  // by config::SharedProvider
  // It was there before this daemon, so an earlier one may have left sessions in it.
  bool may_have_orphans = false;
  Timestamp orphans_cleared_at = 0;

 private:
  io::Task<> watch_pid(std::shared_ptr<io::Stream> pid_stream);
  io::Task<> read_from_proc(ipc::ProcessInfo& info, bool with_environment);
  bool seems_alive();

  ipc::Client client_;
  ProcessFacts facts_;
  int opening_sources_ = 0;
  int open_sessions_ = 0;
  bool saw_end_tag_ = false;
  bool saw_cut_stream_ = false;
  bool hung_up_ = false;
  bool pid_watched_ = false;
  Timestamp pid_exited_at_ = never;
  Timestamp suspected_until_ = 0;
  bool gone_ = false;
};

using ProcessPtr = std::shared_ptr<Process>;

}  // namespace ep::daemon
