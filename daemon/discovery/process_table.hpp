#pragma once

#include <set>

#include "daemon/discovery/listener.hpp"
#include "daemon/discovery/unreachable.hpp"
#include "daemon/process/process.hpp"
#include "ipc/host_scan.hpp"
#include "ipc/socket_folders.hpp"

namespace ep::daemon {

constexpr size_t max_processes = 1000;

// Finds processes in every way that `discovery` allows, and makes one Process of each however often it is
// seen. Every runtime that connects to the listener is resumed.
class ProcessTable : public std::enable_shared_from_this<ProcessTable> {
 public:
  struct Handlers {
    // Called when a process has been identified, or its name or command line has changed. Sources started in
    // this call open before the process is resumed.
    std::function<void(const ProcessPtr&)> found;
    std::function<void(const ProcessPtr&)> gone;
  };

  explicit ProcessTable(Handlers handlers);

  // Processes already known are kept. A refusal changes nothing.
  Status configure(const config::Discovery& discovery,
                   Listener::OnFailure on_failure = Listener::OnFailure::refuse);
  // Also true if no listener is configured.
  bool is_listening() const { return listener_.is_listening(); }
  void add_socket(const std::string& path) { add_opened(path, ipc::SocketFile::open(path), 0); }
  // Stops looking for processes. The listener stays open, because stopping a session may need a connection,
  // and runtimes that connect later must still be resumed.
  void stop();
  void close_listener() { listener_.close(); }
  // Waits until each process found so far has been identified and resumed, or has failed once.
  io::Task<> settle(Timestamp deadline);

  std::vector<ProcessPtr> processes() const;
  std::vector<Unreachable> unreachable() const;
  std::vector<std::string> problems() const;
  std::vector<std::string> warnings(const Process& process) const;
  // Processes that are older than the table may hold an earlier daemon's sessions.
  void expect_orphans() { orphans_before_ = utc_now(); }

 private:
  class Busy;
  struct Entry {
    ProcessPtr process;
    bool admitted = false;
    bool resumed = false;
  };
  using NodeId = std::pair<uint64_t, uint64_t>;

  // `host_pid` is given if the socket was found through /proc.
  void add_opened(const std::string& path, Result<ipc::SocketFile> socket, int host_pid);
  io::Task<> identify_socket(ipc::SocketFile socket, int host_pid, Busy busy);
  Status check_limits(const io::Peer& peer) const;
  void socket_removed(const std::string& path);
  void port_connected(const ipc::Advertise& advertise, io::StreamPtr& connection);
  io::Task<> identify_through_port(ProcessPtr process, ipc::Advertise advertise, Busy busy);
  io::Task<> resume(ProcessPtr process, Busy busy);
  void admit(const ProcessPtr& process);
  io::Task<> follow(ProcessPtr process, std::string instance);
  io::Task<> follow_start_up(ProcessPtr process);
  io::Task<> scan_host(uint64_t generation, Busy busy);

  Handlers handlers_;
  config::Discovery discovery_;
  std::unique_ptr<ipc::SocketFolders> folders_;
  Listener listener_;
  uint64_t scan_generation_ = 0;
  size_t hidden_processes_ = 0;

  std::map<std::string, Entry> entries_;  // by instance
  std::set<NodeId> sockets_;              // those being identified, or in use
  UnreachableList unreachable_;
  UtcTime orphans_before_ = 0;
  int busy_ = 0;
  io::Signal changed_;
  bool stopped_ = false;
  log::Limiter lines_{10, 10 * second};
};

}  // namespace ep::daemon
