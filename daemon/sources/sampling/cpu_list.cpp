#include "daemon/sources/sampling/cpu_list.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/file.hpp"
#include "base/text.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

constexpr uint64_t max_cpus = 8192;  // the kernel's own limit

// The file holds a list such as "0-3,8". Empty if it cannot be read.
std::set<int> read_cpu_list(const std::string& path) {
  std::set<int> cpus;
  const auto text = read_file(path, 0x10000);
  if (!text || trim(*text).empty()) return cpus;
  for (const std::string_view range : split(trim(*text), ',')) {
    const auto ends = split(range, '-');
    const uint64_t last = std::min(ipc::procfs::leading_number(ends.back()), max_cpus - 1);
    for (uint64_t cpu = ipc::procfs::leading_number(ends.front()); cpu <= last; ++cpu)
      cpus.insert(static_cast<int>(cpu));
  }
  return cpus;
}

}  // namespace

std::set<int> possible_cpus(std::string_view folder) {
  std::set<int> cpus = read_cpu_list(fmt::format("{}/possible", folder));
  if (!cpus.empty()) return cpus;
  for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) cpus.insert(cpu);
  return cpus;
}

CpuHotplug::CpuHotplug(std::string_view folder)
    : path_(fmt::format("{}/online", folder)), online_(read_cpu_list(path_)) {}

bool CpuHotplug::has_new_cpu() {
  const std::set<int> now = read_cpu_list(path_);
  if (now.empty()) return false;
  return !std::ranges::includes(std::exchange(online_, now), now);
}

}  // namespace ep::daemon
