#include "daemon/process/spare_memory.hpp"

#include <unistd.h>

#include "base/file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {

Usage machine_memory() {
  const std::string text = read_regular_file("/proc/meminfo", 64 * kibibyte);
  const auto bytes_after = [&](std::string_view label) -> uint64_t {
    const size_t at = text.find(label);
    if (at == std::string::npos) return 0;
    return ipc::procfs::leading_number(trim(std::string_view(text).substr(at + label.size()))) * kibibyte;
  };
  const uint64_t total = bytes_after("MemTotal:");
  const uint64_t available = bytes_after("MemAvailable:");
  if (available == 0 || available > total) return {0, 1024 * gibibyte};
  return {total - available, total};
}

Usage tighter_of(const std::optional<Usage>& one, const Usage& other) {
  return one && one->spare() < other.spare() ? *one : other;
}

uint64_t own_spare_bytes() {
  const Usage memory = tighter_of(Cgroup::of_process(getpid()).memory(), machine_memory());
  return memory.limit - std::min(memory.limit, memory.used);
}

}  // namespace ep::daemon
