#pragma once

#include <sys/socket.h>

#include <future>

#include "base/result.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t length = 0;
};

// getaddrinfo() cannot be interrupted, and Asio's resolver waits for it when destroyed. So a lookup gets a
// thread that nobody has to wait for.
class Resolver {
 public:
  Resolver(std::string host, uint16_t port) : host_(std::move(host)), port_(port) {}

  // A lookup that outlasts the deadline goes on, and the next call waits for that one.
  Result<std::vector<SocketAddress>> resolve(Timestamp deadline, const Ledger& ledger);

 private:
  std::string host_;
  uint16_t port_;
  std::future<Result<std::vector<SocketAddress>>> pending_;
};

}  // namespace ep::sinks
