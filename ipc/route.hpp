#pragma once

#include <deque>

#include "io/stream.hpp"
#include "io/unix_socket.hpp"

namespace ep::ipc {

// A socket file on which a runtime listens. It holds the node itself, so it is never confused with a later
// socket at the same path, and a link at that path is never followed.
struct SocketFile {
  std::string path;
  FileDescriptor node;
  uint32_t owner = 0;
  std::pair<uint64_t, uint64_t> identity;  // device and inode
  UtcTime created = 0;

  static Result<SocketFile> open(const std::string& path);
  // A refusal names both users and the fix.
  Result<FileDescriptor> connect() const;
};

// The ways to reach one runtime: its own socket, and connections that it made to our listener. Each
// connection takes one command.
class Route : public std::enable_shared_from_this<Route> {
 public:
  void add_socket(SocketFile socket) { socket_ = std::move(socket); }
  SocketFile take_socket() { return std::exchange(socket_, std::nullopt).value(); }
  // The runtime keeps one idle connection to each port, and makes the next as soon as that is used.
  void add_port_connection(io::StreamPtr connection);

  const std::optional<SocketFile>& socket() const { return socket_; }
  size_t idle_port_connections() const { return idle_.size(); }
  // Of the latest connection.
  const io::Peer& peer() const { return peer_; }

  // The caller must send its command at once: a silent connection blocks every tool's commands.
  io::Task<Result<io::StreamPtr>> connect(Timestamp deadline);
  // Has priority over connect(), because only a connection that the runtime made to the listener can resume
  // it.
  io::Task<Result<io::StreamPtr>> connect_through_port(Timestamp deadline);

  // Whether there is any sign that the runtime is still there.
  bool probe();
  // Called when the runtime closes an idle connection, which happens when it exits.
  std::function<void()> on_hangup;

 private:
  io::StreamPtr take_idle();
  io::Task<> watch(std::shared_ptr<io::Stream> connection);

  std::optional<SocketFile> socket_;
  std::deque<std::shared_ptr<io::Stream>> idle_;
  io::Signal port_changed_;
  int port_only_waiters_ = 0;
  Timestamp reconnect_expected_until_ = 0;
  io::Peer peer_;
};

}  // namespace ep::ipc
