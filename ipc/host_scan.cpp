#include "ipc/host_scan.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "ipc/procfs.hpp"
#include "ipc/socket_folders.hpp"

namespace ep::ipc {
namespace {

// A process is looked at in each scan while it is young, and rarely after, in case it loads a runtime late.
constexpr unsigned young_scans = 5;
constexpr unsigned scans_between_looks = 30;

bool has_runtime(int pid) {
  const std::string maps = procfs::read(pid, "maps");
  return maps.find("/libcoreclr.so") != std::string::npos ||
         maps.find("memfd:doublemapper") != std::string::npos;
}

Error explain_missing_socket(const Environment& environment, const std::string& folder,
                             const std::string& path) {
  for (const char* name :
       {"DOTNET_EnableDiagnostics", "COMPlus_EnableDiagnostics", "DOTNET_EnableDiagnostics_IPC"}) {
    if (const auto found = environment.find(name); found != environment.end() && found->second == "0") {
      return fail("it was started with {}=0, so it has no diagnostic socket; remove that and restart it",
                  name);
    }
  }
  if (const Status length = check_folder_length(folder); !length) return length.error();
  return fail(
      "it has no diagnostic socket at {}; its TMPDIR must exist and be writable when it starts, and the "
      "socket must not be deleted",
      path);
}

}  // namespace

Result<std::string> find_socket_of(int pid) {
  const auto process = procfs::stat(pid);
  if (!process) return Error{fmt::format("there is no process {} in /proc", pid), ENOENT};
  const std::string root = fmt::format("/proc/{}/root", pid);
  struct stat info{};
  if (stat(root.c_str(), &info) != 0 && errno == EACCES) {
    const auto uids = procfs::status_numbers(procfs::read(pid, "status"), "Uid");
    return Error{
        fmt::format(
            "permission denied: {} belongs to uid {} and eventpiped runs as uid {}; run eventpiped as "
            "that user and group, or as root with CAP_SYS_PTRACE",
            root, uids.empty() ? 0 : uids.front(), geteuid()),
        EACCES};
  }
  Environment environment = procfs::environment(pid);
  std::string folder = environment["TMPDIR"].empty() ? "/tmp" : environment["TMPDIR"];
  if (folder.ends_with('/')) folder.pop_back();
  const std::string base =
      folder.empty() || folder.starts_with('/') ? root : fmt::format("/proc/{}/cwd/", pid);

  const std::string stem =
      fmt::format("dotnet-diagnostic-{}-", procfs::inner_id(procfs::read(pid, "status"), pid));
  const std::string name = fmt::format("{}/{}{}-socket", folder, stem, process->start_ticks);
  const std::string path = base + name.substr(0, max_socket_path_bytes);
  const bool is_cut = name.size() > max_socket_path_bytes;
  const bool exists = is_diagnostic_socket_name(file_name(path)) && lstat(path.c_str(), &info) == 0;
  // A truncated socket name may lack the pid, and then it matches every process with this TMPDIR.
  if (exists && !is_cut) return path;
  if (!has_runtime(pid)) return Error{fmt::format("process {} is not a .NET process", pid), ESRCH};
  if (exists) return path;
  return explain_missing_socket(environment, folder, path);
}

HostScan::Listing HostScan::list() {
  Listing processes;
  for (const int pid : procfs::list_processes()) {
    auto process = procfs::stat(pid);
    if (process && !process->is_kernel_thread) processes.emplace(pid, std::move(*process));
  }
  return processes;
}

HostScan::Changes HostScan::update(const Listing& processes) {
  Changes changes;
  std::map<int, Seen> now_seen;
  for (const auto& [pid, process] : processes) {
    Seen seen{process.start_ticks, process.name};
    const auto before = seen_.find(pid);
    if (before != seen_.end() && before->second.start_ticks == seen.start_ticks &&
        before->second.name == seen.name) {
      seen = std::move(before->second);
      seen_.erase(before);
    }
    const unsigned age = seen.scans++;
    if (!seen.has_socket && (age < young_scans || age % scans_between_looks == 0)) changes.due.push_back(pid);
    now_seen.emplace(pid, std::move(seen));
  }
  for (const auto& [pid, seen] : seen_) {
    if (seen.has_socket || !seen.problem.empty()) changes.gone.push_back(pid);
  }
  seen_ = std::move(now_seen);
  return changes;
}

bool HostScan::is_news(int pid, const Result<std::string>& socket) {
  Seen& seen = seen_[pid];
  const int code = socket ? 0 : socket.error().code;
  seen.has_socket = static_cast<bool>(socket);
  seen.hidden = code == EACCES;
  const std::string problem = !socket && code == 0 ? socket.error().message : "";
  const bool is_new_problem = std::exchange(seen.problem, problem) != problem && !problem.empty();
  return seen.has_socket || is_new_problem;
}

size_t HostScan::hidden() const {
  return static_cast<size_t>(
      std::ranges::count_if(seen_, [](const auto& entry) { return entry.second.hidden; }));
}

}  // namespace ep::ipc
