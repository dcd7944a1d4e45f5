#pragma once

#include <list>

#include "ipc/messages.hpp"
#include "ipc/route.hpp"

namespace ep::ipc {

// Sends commands to one runtime, one at a time and each with a deadline, in the newest version that it
// accepts.
class Client {
 public:
  // Options that this runtime could not honour, each with its fix.
  struct Shortfalls {
    std::vector<std::string> of_options;
    std::vector<std::string> of_rundown;
  };
  struct Opened {
    io::StreamPtr stream;  // must be read until it ends, or closed: an unread one hangs the app's exit
    uint64_t session_id = 0;
    Shortfalls shortfalls;
  };
  // Is told of each socket on which a session may start, before the request is sent.
  using Connected = std::function<void(int socket)>;

  Route& route() { return *route_; }
  const Route& route() const { return *route_; }

  // Fails with ENOSYS on .NET Core 3.1.
  io::Task<Result<ProcessInfo>> process_info();
  // Fetches environment(), on which some session options depend.
  io::Task<Status> read_environment();
  const Environment& environment() const { return environment_; }
  void set_environment(Environment environment) { environment_ = std::move(environment); }
  void set_runtime_major(int major) { runtime_major_ = major; }

  // `extra_time` is for a request that the runtime answers only after long work.
  io::Task<Result<Opened>> start_tracing(TracingRequest request, Connected connected, Nanos extra_time = 0);
  // Sends nothing if either end of `stream` closes while the command is queued, because the runtime may have
  // given the id to another session.
  io::Task<Status> stop_tracing(uint64_t session_id, const io::Stream& stream, Timestamp deadline);
  // The app writes the dump itself, so `path` is in its file system.
  io::Task<Status> write_dump(std::string path, DumpType type, Timestamp deadline);
  // Does not queue behind other commands.
  io::Task<Status> resume(Timestamp deadline);

 private:
  struct Reply {
    io::StreamPtr connection;
    Buffer payload;
  };
  class Turn;

  io::Task<Result<Reply>> send(Buffer request, Timestamp deadline, const Connected* connected = nullptr);
  static io::Task<Result<Reply>> exchange(io::StreamPtr connection, Buffer request, Timestamp deadline);
  io::Task<Result<Reply>> send_collect(const TracingRequest& request, Timestamp deadline,
                                       const Connected& connected);
  io::Task<Status> switch_stackwalk(bool on, Timestamp deadline);
  io::Task<Status> restore_stackwalk(Timestamp deadline);
  Shortfalls shortfalls(const TracingRequest& request, bool stacks_switched) const;
  const Environment::value_type* find_setting(std::string_view name) const;

  std::shared_ptr<Route> route_ = std::make_shared<Route>();
  std::list<io::Signal*> queue_;
  Environment environment_;
  int runtime_major_ = 0;
  int collect_version_ = newest_collect_version;
  bool stalled_ = false;
  bool stackwalk_switched_ = false;
};

}  // namespace ep::ipc
