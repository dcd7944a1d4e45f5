#include "tests/support/memory_cgroup.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "tests/catch.hpp"

namespace ep::test {

MemoryCgroup::MemoryCgroup(std::string_view limit) {
  std::string parent;
  for (const std::string& line : lines_of(read_text("/proc/self/cgroup"))) {
    const std::string path = line.substr(line.find(":/") + 1);
    if (parent.empty() && line.starts_with("0::")) parent = "/sys/fs/cgroup" + path;
    if (!contains(line, ":memory:")) continue;
    parent = "/sys/fs/cgroup/memory" + path;
    is_version_1_ = true;
  }
  folder_ = fmt::format("{}/eventpiped-test-{}", parent, getpid());
  is_made_ = mkdir(folder_.c_str(), 0755) == 0 && set_limit(limit);
}

MemoryCgroup::~MemoryCgroup() {
  // A killed process takes a moment to leave.
  std::ignore = wait_until([&] { return rmdir(folder_.c_str()) == 0 || errno != EBUSY; }, 5 * second);
}

bool MemoryCgroup::set_limit(std::string_view limit) const {
  const std::string file = folder_ + (is_version_1_ ? "/memory.limit_in_bytes" : "/memory.max");
  return exists(file) && std::ofstream(file) << limit << std::flush;
}

bool MemoryCgroup::is_usable() const {
  if (is_made_ && lines_of(read_text("/proc/swaps")).size() <= 1) return true;
  WARN("skipped: this needs a cgroup with a memory limit, and no swap");
  return false;
}

Arguments MemoryCgroup::launcher() const {
  return {"sh", "-c", R"(echo $$ > "$0" && exec "$@")", folder_ + "/cgroup.procs"};
}

bool MemoryCgroup::has_killed() const {
  return !contains(read_text(folder_ + (is_version_1_ ? "/memory.oom_control" : "/memory.events")),
                   "\noom_kill 0\n");
}

void MemoryCgroup::leave_spare(uint64_t bytes) const {
  const std::string used =
      read_text(folder_ + (is_version_1_ ? "/memory.usage_in_bytes" : "/memory.current"));
  if (!set_limit(std::to_string(std::stoull(used) + bytes)))
    throw std::runtime_error("could not lower the limit");
}

}  // namespace ep::test
