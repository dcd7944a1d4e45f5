#include "daemon/process/cgroup.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

// Version 1 writes "no limit" as a number near 2^63.
constexpr uint64_t largest_real_limit = uint64_t{1} << 60;

std::string read_cgroup_file(const std::string& folder, std::string_view name) {
  return read_regular_file(fmt::format("{}/{}", folder, name), 64 * kibibyte);
}

// 0 for "max", and for a file that is missing.
uint64_t read_cgroup_number(const std::string& folder, std::string_view name) {
  const uint64_t number = ipc::procfs::leading_number(read_cgroup_file(folder, name));
  return number < largest_real_limit ? number : 0;
}

// From lines of "key value".
uint64_t keyed_number(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(key) && line.substr(key.size()).starts_with(' '))
      return ipc::procfs::leading_number(line.substr(key.size() + 1));
  }
  return 0;
}

void keep_tighter(std::optional<Usage>& tightest, const Usage& usage) {
  if (!tightest || usage.spare() < tightest->spare()) tightest = usage;
}

// In microseconds. The quota is 0 for "max" and for -1.
std::pair<uint64_t, uint64_t> read_quota_and_period(const std::string& folder, bool is_version_1) {
  if (is_version_1) {
    const uint64_t quota = read_cgroup_number(folder, "cpu.cfs_quota_us");
    return {quota, quota == 0 ? 0 : read_cgroup_number(folder, "cpu.cfs_period_us")};
  }
  const std::string both = read_cgroup_file(folder, "cpu.max");
  return {ipc::procfs::leading_number(both), ipc::procfs::leading_number(both.substr(both.find(' ') + 1))};
}

// The app may have chosen what the file says, so the product must not overflow.
Nanos length_of_units(uint64_t count, Nanos unit) {
  return static_cast<Nanos>(std::min(count, static_cast<uint64_t>(never / unit))) * unit;
}

double cores_of(const CpuQuota& cpu) {
  return static_cast<double>(cpu.quota) / static_cast<double>(cpu.period);
}

}  // namespace

Cgroup::Cgroup(std::string_view membership, const std::string& own_mount, const std::string& apps_mount)
    : pids_(find("pids", membership, own_mount, apps_mount)),
      memory_(find("memory", membership, own_mount, apps_mount)),
      cpu_(find("cpu", membership, own_mount, apps_mount)) {
  is_visible_ = !cpu_.folders.empty() && open_file(cpu_.folders.front() + "/cgroup.procs", O_PATH);
  if (memory_.folders.empty() || !memory_.folders.front().starts_with(apps_mount)) return;
  if (auto folder = open_file(memory_.folders.front(), O_PATH | O_DIRECTORY))
    memory_folder_ = std::move(*folder);
}

Cgroup Cgroup::of_process(int pid) {
  return {ipc::procfs::read(pid, "cgroup"), "/sys/fs/cgroup",
          fmt::format("/proc/{}/root/sys/fs/cgroup", pid)};
}

// A line is "number:controllers:path". If a controller has a line of version 1, that is used instead of the
// line of version 2.
Cgroup::Controller Cgroup::find(std::string_view name, std::string_view membership,
                                const std::string& own_mount, const std::string& apps_mount) {
  Controller controller;
  std::string subfolder;
  std::string_view path;
  for (const std::string_view line : split(membership, '\n')) {
    const auto parts = split(line, ':');
    if (parts.size() < 3) continue;
    const bool names_it = std::ranges::count(split(parts[1], ','), name) > 0;
    if (!names_it && (!parts[1].empty() || controller.is_version_1)) continue;
    controller.is_version_1 = names_it;
    subfolder = names_it ? fmt::format("/{}", parts[1]) : "";
    path = line.substr(parts[0].size() + parts[1].size() + 2);
  }
  if (path.empty()) return controller;
  const std::string root = own_mount + subfolder;
  if (path.starts_with("/..") || !list_directory(root + std::string(path))) {
    controller.folders.push_back(apps_mount + subfolder);
    return controller;
  }
  for (; path.size() > 1; path = path.substr(0, path.rfind('/')))
    controller.folders.push_back(root + std::string(path));
  controller.folders.push_back(root);
  return controller;
}

std::optional<Usage> Cgroup::threads() const {
  std::optional<Usage> tightest;
  for (const std::string& folder : pids_.folders) {
    if (const uint64_t limit = read_cgroup_number(folder, "pids.max"))
      keep_tighter(tightest, {read_cgroup_number(folder, "pids.current"), limit});
  }
  return tightest;
}

std::optional<Usage> Cgroup::memory() const {
  const bool is_old = memory_.is_version_1;
  std::optional<Usage> tightest;
  for (const std::string& folder : memory_.folders) {
    const uint64_t limit = read_cgroup_number(folder, is_old ? "memory.limit_in_bytes" : "memory.max");
    if (limit == 0) continue;
    const uint64_t used = read_cgroup_number(folder, is_old ? "memory.usage_in_bytes" : "memory.current");
    const std::string counts = read_cgroup_file(folder, "memory.stat");
    const uint64_t cache = keyed_number(counts, is_old ? "total_inactive_file" : "inactive_file") +
                           keyed_number(counts, is_old ? "total_active_file" : "active_file");
    keep_tighter(tightest, {used - std::min(used, cache), limit});
  }
  return tightest;
}

std::optional<CpuQuota> Cgroup::cpu() const {
  std::optional<CpuQuota> tightest;
  for (const std::string& folder : cpu_.folders) {
    const auto [quota, period] = read_quota_and_period(folder, cpu_.is_version_1);
    if (quota == 0 || period == 0) continue;
    CpuQuota found{length_of_units(quota, microsecond), length_of_units(period, microsecond)};
    if (tightest && cores_of(*tightest) <= cores_of(found)) continue;
    const std::string counts = read_cgroup_file(folder, "cpu.stat");
    found.throttled_periods = keyed_number(counts, "nr_throttled");
    found.throttled_time = cpu_.is_version_1
                               ? length_of_units(keyed_number(counts, "throttled_time"), 1)
                               : length_of_units(keyed_number(counts, "throttled_usec"), microsecond);
    tightest = found;
  }
  return tightest;
}

std::optional<uint64_t> Cgroup::oom_kills() const {
  if (memory_.folders.empty()) return std::nullopt;
  const std::string folder =
      memory_folder_ ? fmt::format("/proc/self/fd/{}", memory_folder_.get()) : memory_.folders.front();
  const std::string counts =
      read_cgroup_file(folder, memory_.is_version_1 ? "memory.oom_control" : "memory.events");
  if (counts.find("oom_kill ") == std::string::npos) return std::nullopt;
  return keyed_number(counts, "oom_kill");
}

}  // namespace ep::daemon
