#pragma once

#include "config/config.hpp"
#include "ipc/port_listener.hpp"

namespace ep::daemon {

// Keeps `discovery.listen` open. Suspended apps wait for ever on a socket that has been deleted or could not
// be made, so it is checked every 2 s.
class Listener {
 public:
  enum class OnFailure : uint8_t { refuse, keep_trying };

  explicit Listener(ipc::PortListener::Handler handler) : handler_(std::move(handler)) {}

  // If this fails, the previous settings stay in force.
  Status configure(const std::optional<config::Listener>& settings, OnFailure on_failure);
  void stop_checking() { check_.set(never); }
  void close();

  // Also true if no listener is configured.
  bool is_listening() const;
  // Empty while it listens.
  const std::string& problem() const { return problem_; }
  // Whether the value of an app's DOTNET_DiagnosticPorts names it.
  bool is_named_in(const std::string& ports) const;
  // Text to append to a message, saying why this user may be unable to connect. Empty if the user is root or
  // the owner, or if the mode lets everyone in. The user's groups are not known.
  std::string why_closed_to(uint32_t uid) const;

 private:
  Status listen(const std::optional<config::Listener>& settings);
  void check();

  ipc::PortListener::Handler handler_;
  std::optional<config::Listener> settings_;
  std::shared_ptr<ipc::PortListener> socket_;
  std::string problem_;
  io::Alarm check_{[this] { check(); }};
};

}  // namespace ep::daemon
