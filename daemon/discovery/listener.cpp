#include "daemon/discovery/listener.hpp"

#include <unistd.h>

#include "base/log.hpp"
#include "base/text.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos listener_check_interval = 2 * second;

}  // namespace

Status Listener::configure(const std::optional<config::Listener>& settings, OnFailure on_failure) {
  Status status = settings != settings_ ? listen(settings) : Status();
  if (on_failure == OnFailure::keep_trying) status = {};
  if (status) settings_ = settings;
  check();
  return status;
}

Status Listener::listen(const std::optional<config::Listener>& settings) {
  // The old socket is closed first, because the new one may have the same path.
  close();
  if (!settings) return {};
  auto started = ipc::PortListener::start(settings->path, settings->mode, settings->group, handler_);
  if (!started) return started.error();
  socket_ = *started;
  return {};
}

void Listener::check() {
  const Status status = is_listening() ? Status() : listen(settings_);
  const std::string problem = status ? "" : status.error().message;
  if (std::exchange(problem_, problem) != problem && !status) log::error("{}; trying again", problem);
  check_.set(settings_ ? monotonic_now() + listener_check_interval : never);
}

void Listener::close() {
  if (socket_) std::exchange(socket_, nullptr)->stop();
}

bool Listener::is_listening() const {
  return !settings_ || (socket_ && socket_->is_reachable());
}

bool Listener::is_named_in(const std::string& ports) const {
  return settings_ && ports.find(file_name(settings_->path)) != std::string::npos;
}

std::string Listener::why_closed_to(uint32_t uid) const {
  if (!settings_ || uid == 0 || uid == geteuid() || (settings_->mode & 0002) != 0) return {};
  return fmt::format(
      "; uid {} may not connect to the listener {}, which belongs to uid {} and has mode {:04o}, unless "
      "through its group: set discovery.listen's mode to 0666, or its group to the app's with mode 0660",
      uid, settings_->path, geteuid(), settings_->mode);
}

}  // namespace ep::daemon
