// The machine's CPUs, as sysfs lists them.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace ep::daemon {

constexpr std::string_view sysfs_cpus = "/sys/devices/system/cpu";

// All that are online or could come online. Their numbers may have holes.
std::set<int> possible_cpus(std::string_view folder = sysfs_cpus);

// Notices CPUs that come online. A perf event cannot be opened on an offline CPU, and has to be reopened when
// its CPU comes back.
class CpuHotplug {
 public:
  explicit CpuHotplug(std::string_view folder = sysfs_cpus);

  // True if a CPU is online that was not at the last call.
  bool has_new_cpu();

 private:
  std::string path_;
  std::set<int> online_;
};

}  // namespace ep::daemon
