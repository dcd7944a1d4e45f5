// The read-only HTTP server behind `http.listen`: /metrics, /healthz and /readyz.
#pragma once

#include <functional>
#include <memory>

#include "config/config.hpp"

namespace ep::http {

// Called on the I/O thread, and never after stop().
struct Routes {
  std::function<std::string()> metrics;
  std::function<bool()> ready;
};

// Every answer comes from the I/O loop. The sockets have a thread of their own, so that when the loop is
// stuck there is still someone to say 503. Start, stop and destroy it on the I/O thread.
class Server {
 public:
  struct Limits {
    size_t connections = 32;
    uint32_t request_bytes = 8 * kibibyte;
    Nanos client_time = 10 * second;  // to send the request, and again to take the answer
    Nanos loop_time = 5 * second;
  };

  static Result<std::shared_ptr<Server>> start(const config::Address& address, Routes routes);
  static Result<std::shared_ptr<Server>> start(const config::Address& address, Routes routes,
                                               const Limits& limits);
  // The port is free when it returns. Destroying the server stops it too.
  void stop();

  class State;
  explicit Server(std::shared_ptr<State> state) : state_(std::move(state)) {}
  ~Server() { stop(); }
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace ep::http
