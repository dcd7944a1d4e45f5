// What the daemon talks to in these tests, other than real runtimes.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/net.hpp"

namespace ep::test {

// Accepts connections, and serves each on a thread of its own until this object goes.
class Server {
 public:
  using Handler = std::function<void(const FileDescriptor&)>;
  Server(FileDescriptor listener, Handler handler);
  ~Server();

  uint16_t port() const { return local_port(listener_); }
  int connections() const { return connections_; }

 private:
  void accept_all();

  FileDescriptor listener_;
  Handler handler_;
  std::atomic<int> connections_ = 0;
  std::thread acceptor_;
};

// The far end of a socket sink.
class Receiver {
 public:
  explicit Receiver(FileDescriptor listener);

  uint16_t port() const { return server_.port(); }
  // What each connection has brought so far.
  std::vector<std::string> streams() const;
  // The same, once `count` connections have ended.
  std::vector<std::string> finished_streams(size_t count = 1) const;

 private:
  void receive(const FileDescriptor& connection);

  mutable std::mutex mutex_;
  std::vector<std::string> streams_;
  std::atomic<size_t> finished_ = 0;
  Server server_;
};

// A diagnostic socket whose process, "Faulty", misbehaves in ways that no real runtime does on request.
enum class Fault : uint8_t { never_answers, answers_garbage, hangs_up, streams_garbage };
Server faulty_runtime(const std::string& directory, Fault fault);

// Opens sessions on Test-Numbers in a real runtime, as other tools might have, until it refuses one.
std::vector<FileDescriptor> use_up_sessions(const std::string& socket_path);

}  // namespace ep::test
