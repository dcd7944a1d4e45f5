// The HTTP server behind `http.listen`: /metrics, /healthz and /readyz, and perhaps an API.
#pragma once

#include <functional>
#include <memory>

#include "config/config.hpp"
#include "daemon/control/http_message.hpp"
#include "io/loop.hpp"

namespace ep::http {

// Makes a page on a thread of the server's, perhaps after stop(), so it must own what it uses.
using RenderPage = std::function<std::string()>;

// Called on the I/O thread, and never after stop().
struct Routes {
  std::function<RenderPage()> metrics;
  std::function<bool()> ready;
  std::function<io::Task<Response>(Request)> api;  // for every other path; it may be empty
};

// Replaces a host name with its numeric address, as Server::start() needs. A name that is not found stays,
// and start() reports it. This may block, so it is not for the I/O thread.
void look_up_host(std::optional<config::Address>& address);

// The I/O loop takes part in every answer. The sockets have a thread of their own, which answers 503 when
// that loop is stuck. Start, stop and destroy the server on the I/O thread.
class Server {
 public:
  struct Limits {
    size_t connections = 32;
    uint32_t request_bytes = 8 * kibibyte;
    Nanos client_time = 10 * second;  // to send the request, and again to take the answer
    Nanos loop_time = 5 * second;
    size_t api_requests = 16;     // at once
    Nanos api_time = 8 * minute;  // until the answer begins, and then for each piece of it
  };

  static Result<std::shared_ptr<Server>> start(const config::Address& address, Routes routes,
                                               const Limits& limits,
                                               const std::optional<config::ServerTls>& tls = {});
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
