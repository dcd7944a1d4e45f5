#include "daemon/control/service_manager.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.hpp"
#include "base/text.hpp"
#include "config/load.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {

ServiceManager::ServiceManager()
    : socket_path_(config::process_environment("NOTIFY_SOCKET").value_or("")),
      watchdog_([this] { feed_watchdog(); }) {
  const std::string our_pid = std::to_string(getpid());
  if (socket_path_.empty() || config::process_environment("WATCHDOG_PID").value_or(our_pid) != our_pid)
    return;
  const uint64_t microseconds =
      ipc::procfs::leading_number(config::process_environment("WATCHDOG_USEC").value_or(""));
  watchdog_period_ =
      static_cast<Nanos>(std::min<uint64_t>(microseconds, hour / microsecond)) * microsecond / 2;
  if (watchdog_period_ > 0) watchdog_.set(monotonic_now() + watchdog_period_);
}

void ServiceManager::send(const std::string& message) const {
  sockaddr_un address{};
  if (socket_path_.empty() || socket_path_.size() > sizeof address.sun_path) return;
  address.sun_family = AF_UNIX;
  socket_path_.copy(address.sun_path, socket_path_.size());
  if (address.sun_path[0] == '@') address.sun_path[0] = '\0';  // an abstract name
  const FileDescriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket) return;
  sendto(socket.get(), message.data(), message.size(), MSG_DONTWAIT | MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + socket_path_.size()));
}

void ServiceManager::ready(std::string_view status) const {
  send(fmt::format("READY=1\nSTATUS={}\n", printable(status)));
}

void ServiceManager::reloading() const {
  send(fmt::format("RELOADING=1\nMONOTONIC_USEC={}\n", monotonic_now() / microsecond));
}

void ServiceManager::stopping() const {
  send("STOPPING=1\n");
}

void ServiceManager::feed_watchdog() {
  send("WATCHDOG=1\n");
  watchdog_.set(monotonic_now() + watchdog_period_);
}

}  // namespace ep::daemon
