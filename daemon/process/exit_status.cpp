#include "daemon/process/exit_status.hpp"

#include <poll.h>
#include <sys/ioctl.h>

#include <array>
#include <cstdint>

#include "base/text.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

// The kernel's struct pidfd_info, which older headers lack.
struct PidfdInfo {
  uint64_t mask = 0;
  uint64_t cgroup = 0;
  std::array<uint32_t, 11> ids{};
  int32_t exit_status = 0;
};

std::optional<int> status_of_collected(int pid_descriptor) {
  constexpr uint64_t wants_exit = 1 << 3;
  PidfdInfo info{.mask = wants_exit};
  if (ioctl(pid_descriptor, _IOWR(0xFF, 11, PidfdInfo), &info) != 0 || (info.mask & wants_exit) == 0)
    return std::nullopt;
  return info.exit_status;
}

// The last field of its `stat`, which reads 0 without the right to trace the process.
std::optional<int> status_of_zombie(int pid) {
  constexpr size_t fields_from_state = 50;
  const std::string line = ipc::procfs::read(pid, "stat");
  const size_t name_end = line.rfind(") Z ");
  if (name_end == std::string::npos) return std::nullopt;
  const auto fields = split(std::string_view(line).substr(name_end + 2), ' ');
  const uint64_t status =
      fields.size() < fields_from_state ? 0 : ipc::procfs::leading_number(fields[fields_from_state - 1]);
  return status == 0 ? std::nullopt : std::optional(static_cast<int>(status));
}

}  // namespace

std::optional<int> exit_status(int pid, int pid_descriptor) {
  pollfd ended{.fd = pid_descriptor, .events = POLLIN, .revents = 0};
  if (pid_descriptor < 0 || poll(&ended, 1, 400) != 1) return std::nullopt;
  if (const auto status = status_of_collected(pid_descriptor)) return status;
  if (const auto status = status_of_zombie(pid)) return status;
  // A pidfd hangs up when its process has been collected.
  ended.events = 0;
  poll(&ended, 1, 100);
  return status_of_collected(pid_descriptor);
}

}  // namespace ep::daemon
