// The limits and counts of a process's cgroup, version 1 or 2. Everything here reads files, and may block.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/file.hpp"
#include "base/time.hpp"

namespace ep::daemon {

struct Usage {
  uint64_t used = 0;
  uint64_t limit = 0;

  int64_t spare() const { return static_cast<int64_t>(limit) - static_cast<int64_t>(used); }
  bool operator==(const Usage&) const = default;
};

// The cgroup may run for `quota` in each `period`. The other two are totals.
struct CpuQuota {
  Nanos quota = 0;
  Nanos period = 0;
  uint64_t throttled_periods = 0;
  Nanos throttled_time = 0;
};

class Cgroup {
 public:
  // `membership` is the text of /proc/PID/cgroup. `own_mount` is where our /sys/fs/cgroup is, and
  // `apps_mount` where the process's is, for a cgroup that lies outside our cgroup namespace.
  Cgroup(std::string_view membership, const std::string& own_mount, const std::string& apps_mount);
  static Cgroup of_process(int pid);

  // If false, a limit that is absent below may still exist.
  bool is_visible() const { return is_visible_; }
  // threads() and memory() describe the cgroup or ancestor with the least to spare, and are absent if none
  // has a limit.
  std::optional<Usage> threads() const;
  // The page cache is not counted, because the kernel frees it before it kills a process.
  std::optional<Usage> memory() const;
  // Of the cgroup or ancestor that allows the fewest cores.
  std::optional<CpuQuota> cpu() const;
  // How many of the cgroup's processes were killed for lack of memory. It can be read after the process has
  // ended, until the cgroup is removed.
  std::optional<uint64_t> oom_kills() const;

 private:
  struct Controller {
    std::vector<std::string> folders;  // the cgroup's own, then its ancestors'
    bool is_version_1 = false;
  };

  static Controller find(std::string_view name, std::string_view membership, const std::string& own_mount,
                         const std::string& apps_mount);

  Controller pids_;
  Controller memory_;
  Controller cpu_;
  bool is_visible_ = false;
  FileDescriptor memory_folder_;  // held only if the way to it leads through the process
};

}  // namespace ep::daemon
