#pragma once

#include "io/loop.hpp"

namespace ep::daemon {

// systemd's notification protocol. Without NOTIFY_SOCKET it does nothing.
class ServiceManager {
 public:
  ServiceManager();

  void ready(std::string_view status) const;
  // Must be followed by ready(), even when the new file is refused.
  void reloading() const;
  void stopping() const;

 private:
  void send(const std::string& message) const;
  void feed_watchdog();

  std::string socket_path_;
  Nanos watchdog_period_ = 0;
  io::Alarm watchdog_;  // runs on the I/O loop, so systemd notices when that loop is stuck
};

}  // namespace ep::daemon
