#include "daemon/process/limits.hpp"

#include <unistd.h>

#include <ctime>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/units.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

using ipc::procfs::leading_number;

// If a cheap upper bound of the usage leaves this many to spare, the exact usage is not counted.
constexpr uint64_t plainly_enough = 256;

// The number after a label, in /proc/PID/status or limits. 0 for "unlimited".
uint64_t number_after(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  return at == std::string_view::npos ? 0 : leading_number(trim(text.substr(at + label.size(), 40)));
}

uint64_t threads_of_machine() {
  const auto load = read_file("/proc/loadavg", 256);
  return load ? number_after(*load, "/") : 0;
}

// One walk through /proc serves all the processes that ask within a moment.
uint64_t threads_of_user(uint64_t uid) {
  static std::mutex mutex;
  static std::map<uint64_t, uint64_t> counts;
  static Timestamp valid_until = 0;
  const std::lock_guard lock(mutex);
  if (const Timestamp began = monotonic_now(); began >= valid_until) {
    counts.clear();
    for (const int pid : ipc::procfs::list_processes()) {
      const std::string status = ipc::procfs::read(pid, "status");
      counts[number_after(status, "\nUid:")] += number_after(status, "\nThreads:");
    }
    valid_until = monotonic_now() + std::max(100 * millisecond, 20 * (monotonic_now() - began));
  }
  return counts[uid];
}

std::optional<Usage> user_thread_usage(std::string_view status, uint64_t limit) {
  const uint64_t uid = number_after(status, "\nUid:");
  if (limit == 0 || uid == 0) return std::nullopt;  // the kernel exempts root from this limit
  const uint64_t at_most = threads_of_machine();
  if (at_most + plainly_enough <= limit) return Usage{at_most, limit};
  return Usage{std::max(threads_of_user(uid), number_after(status, "\nThreads:")), limit};
}

std::optional<Usage> descriptor_usage(int pid, std::string_view status, uint64_t limit) {
  const uint64_t at_most = number_after(status, "\nFDSize:");
  if (limit == 0) return std::nullopt;
  if (at_most + plainly_enough <= limit) return Usage{at_most, limit};
  const auto open = list_directory(fmt::format("/proc/{}/fd", pid));
  return open ? std::optional(Usage{open->size(), limit}) : std::nullopt;
}

Nanos cpu_time_of_process(int pid) {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) return 0;
  return used.tv_sec * second + used.tv_nsec;
}

// The runtimeconfig.json is beside the assembly that the command line names, or else beside the executable.
std::string read_runtime_config(int pid) {
  const std::string arguments = ipc::procfs::read(pid, "cmdline");
  std::array<char, 4096> executable{};
  if (readlink(fmt::format("/proc/{}/exe", pid).c_str(), executable.data(), executable.size() - 1) < 0)
    return {};
  std::string_view stem = executable.data();
  for (const std::string_view word : split(arguments, '\0')) {
    if (file_name(stem) == "dotnet" && word.ends_with(".dll")) stem = word.substr(0, word.size() - 4);
  }
  return read_regular_file(
      fmt::format("/proc/{}/{}{}.runtimeconfig.json", pid, stem.starts_with('/') ? "root" : "cwd/", stem),
      mebibyte);
}

// A variable is hexadecimal. The file has a number, or a text that is hexadecimal only after "0x".
uint64_t gc_setting(const std::map<std::string, std::string>& environment, const nlohmann::json& file,
                    const std::string& name) {
  for (const char* prefix : {"DOTNET_GC", "COMPlus_GC"}) {
    const auto variable = environment.find(prefix + name);
    if (variable == environment.end()) continue;
    const std::string text = lowercase(variable->second);
    return leading_number(std::string_view(text).substr(text.starts_with("0x") ? 2 : 0), 16);
  }
  const nlohmann::json::json_pointer key("/runtimeOptions/configProperties/System.GC." + name);
  if (!file.contains(key)) return 0;
  const nlohmann::json& value = file.at(key);
  if (!value.is_string()) return value.is_number_unsigned() ? value.get<uint64_t>() : 0;
  const std::string text = lowercase(value.get<std::string>());
  return text.starts_with("0x") ? leading_number(text.substr(2), 16) : leading_number(text);
}

}  // namespace

uint64_t configured_heap_limit(const std::map<std::string, std::string>& environment,
                               std::string_view runtime_config, uint64_t memory_limit) {
  const nlohmann::json file = nlohmann::json::parse(runtime_config, nullptr, false, true);
  if (const uint64_t bytes = gc_setting(environment, file, "HeapHardLimit")) return bytes;
  const uint64_t percent = gc_setting(environment, file, "HeapHardLimitPercent");
  if (percent == 0 || percent >= 100) return memory_limit / 4 * 3;
  const auto machine = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return (memory_limit != 0 ? memory_limit : machine) / 100 * percent;
}

Limits LimitsReader::read() {
  const std::string status = ipc::procfs::read(pid_, "status");
  if (status.empty()) return {.heap_limit = configured_heap_limit(facts_.environment, "", 0)};
  if (!cgroup_) cgroup_ = Cgroup::of_process(pid_);
  const std::string limits = ipc::procfs::read(pid_, "limits");
  Limits found{
      .user_threads = user_thread_usage(status, number_after(limits, "Max processes")),
      .cgroup_threads = cgroup_->threads(),
      .descriptors = descriptor_usage(pid_, status, number_after(limits, "Max open files")),
      .cgroup_memory = cgroup_->memory(),
      .threads = number_after(status, "\nThreads:"),
      .private_bytes = (number_after(status, "\nRssAnon:") + number_after(status, "\nVmSwap:")) * kibibyte};
  if (const uint64_t limit = number_after(limits, "Max address space"))
    found.address_space = {number_after(status, "\nVmSize:") * kibibyte, limit};
  if (!heap_limit_) {
    heap_limit_ = configured_heap_limit(facts_.environment, read_runtime_config(pid_),
                                        found.cgroup_memory.value_or(Usage()).limit);
  }
  found.heap_limit = *heap_limit_;
  found.open_descriptors = descriptors_.count();
  found.newest_descriptors = descriptors_.newest();
  found.sees_cgroup = cgroup_->is_visible();
  found.cpu_quota = cgroup_->cpu();
  if (found.cpu_quota) found.cpu_time = cpu_time_of_process(pid_);
  count_oom_kills();
  // A process that has been killed is already giving up its memory.
  if (found.private_bytes != 0 && monotonic_now() >= oom_kill_is_recent_until_)
    last_memory_ = found.cgroup_memory.value_or(Usage{found.private_bytes, 0});
  return found;
}

// False if they cannot be counted.
bool LimitsReader::count_oom_kills() {
  constexpr Nanos time_to_die = 3 * second;
  const std::optional<uint64_t> kills = cgroup_ ? cgroup_->oom_kills() : std::nullopt;
  if (!kills) return false;
  if (*kills > oom_kills_.value_or(*kills)) oom_kill_is_recent_until_ = monotonic_now() + time_to_die;
  oom_kills_ = kills;
  return true;
}

LastMemory LimitsReader::read_after_exit() {
  const bool is_counted = count_oom_kills();
  const bool is_recent = monotonic_now() < oom_kill_is_recent_until_;
  return {last_memory_, is_counted || is_recent ? std::optional(is_recent) : std::nullopt};
}

}  // namespace ep::daemon
