// A server on loopback that can be told to misbehave.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "base/file.hpp"
#include "config/config.hpp"

struct ssl_ctx_st;

namespace ep::test {

class SinkReceiver {
 public:
  enum class Protocol : uint8_t { stream, http };
  enum class Mode : uint8_t {
    down,  // connections are refused
    healthy,
    dies,  // after reading a little
    never_reads,
    garbage,
    scripted,  // HTTP: gives the reply that script() set, and keeps the connection unless that says "close"
    drops_reused  // HTTP: closes a connection on reading its second request
  };
  struct Request {
    std::string head;
    std::string body;
    int connection = 0;
    Timestamp time = 0;
    bool accepted = false;
  };

  // With a cert_file it speaks TLS, and with a ca_file it demands a client certificate.
  explicit SinkReceiver(Protocol protocol, Mode mode = Mode::healthy, const config::Tls& tls = {},
                        const char* loopback_address = "127.0.0.1");
  explicit SinkReceiver(const std::string& unix_path);
  ~SinkReceiver();

  config::Address address() const { return address_; }
  config::HttpDestination url(std::string target = "/") const {
    return {.address = address_, .target = std::move(target)};
  }
  // Returns once the connections that were open have closed.
  void become(Mode mode);
  void script(const std::string& reply);
  // `answer` runs on the receiver's threads, one call at a time.
  void answer_with(std::function<std::string(const Request&)> answer);

  int connections() const { return connections_; }
  std::vector<std::string> streams() const;
  std::vector<Request> requests() const;
  std::vector<Request> accepted() const;
  std::string server_name() const;

 private:
  class Peer;

  void start();
  void stop();
  void serve(FileDescriptor socket, int number);
  void serve_stream(Peer& peer);
  void serve_http(Peer& peer, int number);

  Protocol protocol_;
  Mode mode_;
  config::Address address_;
  ssl_ctx_st* tls_ = nullptr;
  FileDescriptor listener_;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> connections_ = 0;
  std::thread acceptor_;
  std::vector<std::thread> servers_;
  mutable std::mutex mutex_;
  std::function<std::string(const Request&)> answer_;
  std::vector<std::string> streams_;
  std::vector<Request> requests_;
  std::string server_name_;
};

}  // namespace ep::test
