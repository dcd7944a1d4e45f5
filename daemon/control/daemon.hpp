#pragma once

#include "daemon/control/api.hpp"
#include "daemon/control/control.hpp"
#include "daemon/control/http_server.hpp"
#include "daemon/control/service_manager.hpp"
#include "daemon/service/operations.hpp"

namespace ep::daemon {

// The life of `eventpiped run`: it starts the service and the ways to reach it, and stops them at a signal.
class Daemon {
 public:
  using Options = Reloader::Options;
  enum class Exit : uint8_t { clean, stuck_sinks, bad_policy, cannot_start };

  explicit Daemon(Options options);
  // Ends after SIGTERM or SIGINT.
  io::Task<> run(Exit& exit);

 private:
  // A change to any of these needs a new server.
  struct HttpSettings {
    std::optional<config::Address> address;
    std::optional<config::ServerTls> tls;
    bool has_api = false;
    bool operator==(const HttpSettings&) const = default;
  };

  Status start();
  Status open_state_directory();
  Status apply(const config::Config& config, bool is_reload);
  Status serve_http(const HttpSettings& settings);
  void publish_stats();
  // False if a sink did not close in time.
  io::Task<bool> shut_down();

  Options options_;
  ServiceManager service_manager_;
  Reloader reloader_;
  std::unique_ptr<StateDirectory> state_;
  bool follows_killed_daemon_ = false;
  std::optional<Service> service_;
  std::optional<Operations> operations_;
  std::shared_ptr<ControlServer> control_;
  std::shared_ptr<http::Server> http_;
  HttpSettings http_settings_;
  std::optional<Api> api_;
  io::Alarm stats_alarm_{[this] { publish_stats(); }};
  bool stopping_ = false;
  io::Signal changed_;
};

}  // namespace ep::daemon
