#include "daemon/discovery/process_table.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "daemon/process/proc_reader.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

constexpr int max_runtimes_per_peer = 16;
constexpr Nanos host_scan_interval = 2 * second;
// Whatever happens to its sessions, a suspended app waits no longer than this.
constexpr Nanos longest_suspension = 750 * millisecond;
// A runtime that finds no listener tries again about twice a second.
constexpr Nanos reconnect_time = 2 * second;

uint32_t pid_in_socket_name(std::string_view path) {
  const auto parts = split(file_name(path), '-');
  return parts.size() > 2 ? static_cast<uint32_t>(ipc::procfs::leading_number(parts[2])) : 0;
}

// A socket's name holds a pid and that process's start time. False does not prove that the process is dead,
// because it may be in another PID namespace.
bool names_live_process(std::string_view path) {
  const auto process = ipc::procfs::stat(static_cast<int>(pid_in_socket_name(path)));
  return process && path.ends_with(fmt::format("-{}-socket", process->start_ticks));
}

bool is_linked(const ipc::SocketFile& socket) {
  struct stat info{};
  return fstat(socket.node.get(), &info) == 0 && info.st_nlink > 0;
}

// A cookie is no secret and another process could claim it, so the socket's credentials are compared too.
bool same_peer(const io::Peer& a, const io::Peer& b) {
  return a.pid == b.pid && (a.pid != 0 || a.uid == b.uid);
}

// A lack of memory in the daemon then shows as the reason, and the attempt is repeated.
io::Task<Status> try_to_identify(Process& process) {
  return io::caught(process.identify());
}

}  // namespace

// Counts work that settle() waits for.
class ProcessTable::Busy {
 public:
  explicit Busy(ProcessTable& table) : table_(&table) { ++table.busy_; }
  Busy(Busy&& other) noexcept : table_(std::exchange(other.table_, nullptr)) {}
  Busy& operator=(Busy&&) = delete;
  ~Busy() { end(); }

  void end() {
    if (ProcessTable* table = std::exchange(table_, nullptr); table != nullptr && --table->busy_ == 0) {
      table->changed_.notify();
    }
  }

 private:
  ProcessTable* table_;
};

ProcessTable::ProcessTable(Handlers handlers)
    : handlers_(std::move(handlers)),
      listener_([this](const ipc::Advertise& advertise, io::StreamPtr& connection) {
        port_connected(advertise, connection);
      }) {}

Status ProcessTable::configure(const config::Discovery& discovery, Listener::OnFailure on_failure) {
  if (Status listening = listener_.configure(discovery.listen, on_failure); !listening) return listening;
  const config::Discovery before = std::exchange(discovery_, discovery);
  if (!folders_ || discovery.directories != before.directories) {
    folders_ = std::make_unique<ipc::SocketFolders>(
        discovery.directories,
        ipc::SocketFolders::Handlers{[this](const std::string& path) { add_socket(path); },
                                     [this](const std::string& path) { socket_removed(path); }});
  }
  if (discovery.host != before.host) {
    ++scan_generation_;
    hidden_processes_ = 0;
    if (discovery.host) io::spawn(shared_from_this(), scan_host(scan_generation_, Busy(*this)));
  }
  return {};
}

void ProcessTable::stop() {
  stopped_ = true;
  ++scan_generation_;
  folders_.reset();
  listener_.stop_checking();
  changed_.notify();
}

io::Task<> ProcessTable::settle(Timestamp deadline) {
  while (busy_ > 0 && monotonic_now() < deadline) co_await changed_.wait(deadline);
}

void ProcessTable::add_opened(const std::string& path, Result<ipc::SocketFile> socket, int host_pid) {
  const auto refuse = [&](std::string reason) {
    unreachable_.set(path, {pid_in_socket_name(path), path, std::move(reason), 0, {}, host_pid});
  };
  if (!socket) {
    if (socket.error().code == EACCES) refuse(socket.error().message);
    return;
  }
  if (sockets_.contains(socket->identity)) return;
  // Dead processes leave sockets behind, which are skipped without a warning. A new socket also refuses
  // connections until its owner listens, so only old ones are tested.
  if (utc_now() - socket->created > 2 * second) {
    const auto probe = socket->connect();
    if (!probe && probe.error().code == ECONNREFUSED) return;
  }
  if (sockets_.size() >= 2 * max_processes) {
    return refuse(fmt::format("there are more than the limit of {} processes", max_processes));
  }
  sockets_.insert(socket->identity);
  io::spawn(shared_from_this(), identify_socket(std::move(*socket), host_pid, Busy(*this)));
}

io::Task<> ProcessTable::identify_socket(ipc::SocketFile socket, int host_pid, Busy busy) {
  auto process = std::make_shared<Process>(socket.created < orphans_before_, discovery_.kubelet_logs);
  ipc::Route& route = process->client().route();
  route.add_socket(std::move(socket));
  const std::string path = route.socket()->path;
  const NodeId node = route.socket()->identity;

  Backoff backoff(second, 30 * second);
  Nanos refusal_wait = 2 * millisecond;
  Status identified = co_await try_to_identify(*process);
  while (!identified && !stopped_ && is_linked(*route.socket())) {
    const int code = identified.error().code;
    if (code == ECONNREFUSED || code == ENOENT) {
      if (refusal_wait > second) break;
      if (refusal_wait > 100 * millisecond) busy.end();
      co_await io::sleep_for(refusal_wait *= 2);
    } else {
      std::string reason = identified.error().message;
      if (code == EACCES) reason += listener_.why_closed_to(route.socket()->owner);
      if (code != EACCES) reason = fmt::format("{} does not answer as a .NET runtime does: {}", path, reason);
      const auto look = [path] { return names_live_process(path); };
      const Result<bool> is_live = co_await read_proc(static_cast<int>(pid_in_socket_name(path)), look);
      const bool is_doubtful = code == EACCES && !(is_live && *is_live);
      unreachable_.set(path, {pid_in_socket_name(path), path, std::move(reason),
                              is_doubtful ? route.socket()->created : 0, route.socket()->owner, host_pid});
      busy.end();
      if (code == EACCES) break;  // the socket is tried again when its mode or owner changes
      co_await io::sleep_for(backoff.next());
    }
    identified = co_await try_to_identify(*process);
  }
  if (identified || identified.error().code != EACCES) unreachable_.erase(path);

  const auto known = identified ? entries_.find(process->facts().instance) : entries_.end();
  if (known != entries_.end()) {
    ipc::Route& known_route = known->second.process->client().route();
    if (!known_route.socket() && same_peer(known_route.peer(), route.peer())) {
      known_route.add_socket(route.take_socket());
      co_return;
    }
  } else if (const Status room = check_limits(route.peer()); identified && !room) {
    unreachable_.set(path, {process->facts().pid, path, room.error().message, 0, {}, host_pid});
  } else if (identified && !stopped_) {
    entries_[process->facts().instance].process = process;
    io::spawn(shared_from_this(), follow(process, process->facts().instance));
    admit(process);
    co_return;
  }
  sockets_.erase(node);
}

// An entry lasts as long as its peer process does. Without a limit, a peer that invents cookies could fill
// the table.
Status ProcessTable::check_limits(const io::Peer& peer) const {
  if (entries_.size() >= max_processes)
    return fail("there are more than the limit of {} processes", max_processes);
  const auto is_of_peer = [&](const auto& entry) {
    return entry.second.process->client().route().peer().pid == peer.pid;
  };
  if (peer.pid != 0 && std::ranges::count_if(entries_, is_of_peer) >= max_runtimes_per_peer)
    return fail("pid {} claims to be more than the limit of {} runtimes", peer.pid, max_runtimes_per_peer);
  return {};
}

void ProcessTable::socket_removed(const std::string& path) {
  unreachable_.erase(path);
  for (const auto& [instance, entry] : entries_) {
    const auto& socket = entry.process->client().route().socket();
    if (socket && socket->path == path) entry.process->suspect_exit();
  }
}

void ProcessTable::port_connected(const ipc::Advertise& advertise, io::StreamPtr& connection) {
  const std::string instance = advertise.cookie.text();
  const io::Peer peer = io::peer_of(connection->descriptor());
  auto known = entries_.find(instance);
  if (known == entries_.end()) {
    if (stopped_) return;
    if (const Status room = check_limits(peer); !room) {
      if (lines_.allows()) log::warning("pid {} is not traced: {}", advertise.pid, room.error().message);
      return;
    }
    const auto process =
        std::make_shared<Process>(utc_now() < orphans_before_ + reconnect_time, discovery_.kubelet_logs);
    known = entries_.emplace(instance, Entry{process}).first;
    io::spawn(shared_from_this(), follow(process, instance));
    io::spawn(shared_from_this(), identify_through_port(process, advertise, Busy(*this)));
  } else if (!same_peer(known->second.process->client().route().peer(), peer)) {
    if (lines_.allows())
      log::warning("ignoring pid {}, uid {}: it claims another process's cookie", peer.pid, peer.uid);
    return;
  }
  Entry& entry = known->second;
  entry.process->client().route().add_port_connection(std::move(connection));
  // A runtime's first message does not say whether it is suspended, and resuming a running one is harmless.
  if (!std::exchange(entry.resumed, true)) io::spawn(shared_from_this(), resume(entry.process, Busy(*this)));
}

io::Task<> ProcessTable::identify_through_port(ProcessPtr process, ipc::Advertise advertise, Busy busy) {
  const std::string instance = advertise.cookie.text();
  Backoff backoff(second, 30 * second);
  Status identified = co_await try_to_identify(*process);
  while (!identified && !stopped_ && !process->gone()) {
    busy.end();
    co_await io::sleep_for(backoff.next());
    if (process->gone()) co_return;
    unreachable_.set(UnreachableList::Cookie{instance},
                     {advertise.pid, "", "it connected, but does not answer: " + identified.error().message});
    identified = co_await try_to_identify(*process);
  }
  unreachable_.erase(UnreachableList::Cookie{instance});
  if (identified && process->facts().instance == instance && !stopped_ && !process->gone()) admit(process);
}

io::Task<> ProcessTable::resume(ProcessPtr process, Busy busy) {
  const Timestamp deadline = monotonic_now() + longest_suspension;
  while (!process->identified() && !process->gone() && monotonic_now() < deadline) {
    co_await process->changed.wait(deadline);
  }
  co_await process->wait_for_sources(deadline);
  process->start_up.resuming();
  // A runtime that names the listener twice in DOTNET_DiagnosticPorts must be resumed on each connection.
  size_t ports = std::max<size_t>(1, process->client().route().idle_port_connections());
  while (ports > 0 && !process->gone()) {
    const Status resumed = co_await process->client().resume(monotonic_now() + 5 * second);
    if (resumed || resumed.error().code == ENOSYS) {
      --ports;
    } else {
      busy.end();
      co_await io::sleep_for(200 * millisecond);
    }
  }
}

void ProcessTable::admit(const ProcessPtr& process) {
  entries_.at(process->facts().instance).admitted = true;
  for (const std::string& warning : warnings(*process)) {
    if (lines_.allows()) log::warning("{}: {}", process->label(), warning);
  }
  if (handlers_.found) handlers_.found(process);
  process->changed.notify();
  io::spawn(shared_from_this(), follow_start_up(process));
}

// A runtime that is found while it starts does not yet know its arguments, nor on .NET 6 its name. So it is
// asked again until it reaches Main.
io::Task<> ProcessTable::follow_start_up(ProcessPtr process) {
  Nanos wait = 20 * millisecond;
  while (process->start_up.awaits_main(monotonic_now())) {
    co_await io::sleep_for(wait);
    wait = std::min(wait + wait / 8, second);
    if (process->gone()) co_return;
    const std::pair before(process->facts().name, process->facts().command_line);
    if (!process->is_suspected()) std::ignore = co_await process->identify();
    process->changed.notify();
    const bool is_news = before != std::pair(process->facts().name, process->facts().command_line);
    if (is_news && handlers_.found && !process->gone() && !stopped_) handlers_.found(process);
  }
}

io::Task<> ProcessTable::follow(ProcessPtr process, std::string instance) {
  co_await process->wait_for_exit();
  if (const auto& socket = process->client().route().socket()) sockets_.erase(socket->identity);
  unreachable_.erase(UnreachableList::Cookie{instance});
  const bool admitted = entries_.at(instance).admitted;
  entries_.erase(instance);
  if (admitted && handlers_.gone) handlers_.gone(process);
}

io::Task<> ProcessTable::scan_host(uint64_t generation, Busy busy) {
  ipc::HostScan scan;
  while (generation == scan_generation_) {
    const Timestamp next = monotonic_now() + host_scan_interval;
    const auto listing = co_await read_proc(process_list_queue, &ipc::HostScan::list);
    if (generation != scan_generation_) break;
    const ipc::HostScan::Changes changes = listing ? scan.update(*listing) : ipc::HostScan::Changes();
    for (const int pid : changes.gone) unreachable_.process_ended(pid);
    for (const int pid : changes.due) {
      const auto look = [pid] { return ipc::find_socket_of(pid); };
      const auto socket = co_await read_proc(pid, look, second);
      if (generation != scan_generation_) co_return;
      if (!socket || !scan.is_news(pid, *socket)) continue;
      unreachable_.erase(pid);
      if (*socket) {
        const auto open = [path = **socket] { return ipc::SocketFile::open(path); };
        auto opened = co_await read_proc(pid, open, second);
        if (generation != scan_generation_) co_return;
        add_opened(**socket, opened ? std::move(*opened) : opened.error(), pid);
      } else {
        unreachable_.set(pid, {static_cast<uint32_t>(pid), "", socket->error().message, 0, {}, pid});
      }
    }
    hidden_processes_ = scan.hidden();
    busy.end();
    co_await io::sleep_for(next - monotonic_now());
  }
}

std::vector<std::string> ProcessTable::warnings(const Process& process) const {
  std::vector<std::string> all;
  if (const auto& failure = process.environment_failure())
    all.push_back("its environment could not be read, so match.env cannot hold: " + failure->message);
  const auto entry = entries_.find(process.facts().instance);
  const auto ports = process.facts().environment.find("DOTNET_DiagnosticPorts");
  const bool should_have_connected = entry != entries_.end() && !entry->second.resumed &&
                                     ports != process.facts().environment.end() &&
                                     listener_.is_named_in(ports->second);
  if (const std::string why = listener_.why_closed_to(process.uid()); should_have_connected && !why.empty())
    all.push_back("it has not connected to the listener, and if it started suspended it is still waiting" +
                  why);
  return all;
}

std::vector<ProcessPtr> ProcessTable::processes() const {
  std::vector<ProcessPtr> all;
  for (const auto& [instance, entry] : entries_) {
    if (entry.admitted) all.push_back(entry.process);
  }
  return all;
}

std::vector<Unreachable> ProcessTable::unreachable() const {
  std::vector<Unreachable> all = unreachable_.list();
  // A process whose own socket refuses us is not unreachable if it has connected to the listener. Only one
  // entry is removed for it, because processes in other PID namespaces may have the same pid.
  for (const ProcessPtr& process : processes()) {
    const auto own = std::ranges::find_if(all, [&](const Unreachable& entry) {
      return entry.pid == process->facts().pid && entry.owner.value_or(process->uid()) == process->uid();
    });
    if (own != all.end() && !process->client().route().socket()) all.erase(own);
  }
  return all;
}

std::vector<std::string> ProcessTable::problems() const {
  std::vector<std::string> all;
  if (!listener_.problem().empty()) all.push_back(listener_.problem());
  if (folders_) {
    for (const auto& [folder, problem] : folders_->problems()) all.push_back(problem);
  }
  if (hidden_processes_ > 0) {
    all.push_back(fmt::format(
        "discovery.host cannot look into {} processes of other users as uid {}; run eventpiped as "
        "root, with CAP_SYS_PTRACE in a container",
        hidden_processes_, geteuid()));
  }
  return all;
}

}  // namespace ep::daemon
