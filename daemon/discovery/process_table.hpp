#pragma once

#include <set>

#include "config/config.hpp"
#include "daemon/process/process.hpp"
#include "ipc/host_scan.hpp"
#include "ipc/port_listener.hpp"
#include "ipc/socket_folders.hpp"

namespace ep::daemon {

constexpr size_t max_processes = 1000;

// A runtime that is there, but that we cannot talk to.
struct Unreachable {
  uint32_t pid = 0;  // 0 if it is not known
  std::string socket;
  std::string reason;  // with the fix
  // Another user's socket refuses us alike whether it is dead or alive, so only the newest such are listed.
  UtcTime doubtful_since = 0;
  std::optional<uint32_t> owner;  // of the socket
};

// Finds processes in every way that `discovery` allows, and makes one Process of each however often it is
// seen. Every runtime that connects to the listener is resumed.
class ProcessTable : public std::enable_shared_from_this<ProcessTable> {
 public:
  struct Handlers {
    // It has been identified, or its name has changed. Sources started in this call open before it is
    // resumed.
    std::function<void(const ProcessPtr&)> found;
    std::function<void(const ProcessPtr&)> gone;
  };

  explicit ProcessTable(Handlers handlers) : handlers_(std::move(handlers)) {}

  // Processes already known are kept. A refusal changes nothing.
  enum class ListenerFailure : uint8_t { refuse, keep_trying };
  Status configure(const config::Discovery& discovery, ListenerFailure on_failure = ListenerFailure::refuse);
  // True too if no listener is wanted.
  bool is_listening() const;
  void add_socket(const std::string& path);
  // Stops looking. The listener stays, as stopping a session may take a connection, and newcomers are
  // resumed.
  void stop();
  void close_listener();
  // Until all that has been found so far is identified and resumed, or has failed once.
  io::Task<> settle(Timestamp deadline);

  std::vector<ProcessPtr> processes() const;
  std::vector<Unreachable> unreachable() const;
  std::vector<std::string> problems() const;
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

  Status listen(const std::optional<config::Listener>& settings);
  void keep_listening();
  io::Task<> meet_socket(ipc::SocketFile socket, Busy busy);
  Status check_room(const io::Peer& peer) const;
  void socket_removed(const std::string& path);
  void port_connected(const ipc::Advertise& advertise, io::StreamPtr& connection);
  io::Task<> meet_through_port(ProcessPtr process, ipc::Advertise advertise, Busy busy);
  io::Task<> resume(ProcessPtr process, Busy busy);
  void admit(const ProcessPtr& process);
  io::Task<> follow(ProcessPtr process, std::string instance);
  io::Task<> follow_start_up(ProcessPtr process);
  io::Task<> scan_host(uint64_t generation, Busy busy);
  void warn_of_closed_listener(Process& process) const;
  std::string closed_listener_problem(uint32_t uid) const;
  void set_unreachable(const std::string& key, Unreachable entry);
  bool may_log();

  Handlers handlers_;
  config::Discovery discovery_;
  std::unique_ptr<ipc::SocketFolders> folders_;
  std::shared_ptr<ipc::PortListener> listener_;
  std::string listener_problem_;
  io::Alarm listener_check_{[this] { keep_listening(); }};
  uint64_t scan_generation_ = 0;
  size_t hidden_processes_ = 0;

  std::map<std::string, Entry> entries_;  // by instance
  std::set<NodeId> sockets_;              // those being met, or in use
  std::map<std::string, Unreachable> unreachable_;
  UtcTime orphans_before_ = 0;
  int busy_ = 0;
  io::Signal changed_;
  bool stopped_ = false;
  Timestamp log_budget_at_ = 0;
};

}  // namespace ep::daemon
