#include "daemon/process/crash_report_finder.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include "base/text.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_reports_tried = 16;

std::string runtime_variable(const ProcessFacts& facts, const std::string& name) {
  for (const char* prefix : {"DOTNET_", "COMPlus_"}) {
    const auto variable = facts.environment.find(prefix + name);
    if (variable != facts.environment.end()) return variable->second;
  }
  return {};
}

bool is_switched_on(const ProcessFacts& facts, const std::string& name) {
  return ipc::procfs::leading_number(runtime_variable(facts, name)) == 1;
}

// createdump's template as a glob. Containers that share a folder are all pid 1, and differ by host name.
std::string glob_of_template(std::string_view name, const ProcessFacts& facts) {
  const auto host = facts.environment.find("HOSTNAME");
  std::string glob;
  for (size_t at = 0; at < name.size(); ++at) {
    if (name[at] != '%' || at + 1 == name.size()) {
      glob += name[at];
    } else if (const char letter = name[++at]; letter == 'p' || letter == 'd') {
      glob += std::to_string(facts.pid);
    } else {
      glob += letter == 'h' && host != facts.environment.end() ? host->second + "*" : "*";
    }
  }
  return glob + ".crashreport.json";
}

// A link on the way is resolved within the process's root, as it would be for the process.
FileDescriptor open_folder_of_process(int pid, const std::string& path) {
  if (pid == 0 || !ipc::procfs::is_ours()) return {};
  const bool is_absolute = path.starts_with('/');
  const auto start = open_file(fmt::format("/proc/{}/{}", pid, is_absolute ? "root" : "cwd"), O_PATH);
  if (!start) return {};
  open_how how{};
  how.flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
  how.resolve = RESOLVE_NO_MAGICLINKS | (is_absolute ? RESOLVE_IN_ROOT : RESOLVE_BENEATH);
  return FileDescriptor(static_cast<int>(syscall(SYS_openat2, start->get(), path.c_str(), &how, sizeof how)));
}

FileDescriptor open_own_folder(const std::string& path) {
  return FileDescriptor(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

std::string path_of_descriptor(int descriptor) {
  return fmt::format("/proc/self/fd/{}", descriptor);
}

Result<CrashedThread> read_report_node(int node, const std::string& path, uint64_t size, uint32_t pid) {
  if (size > max_crash_report_bytes)
    return fail("{} is larger than the limit of {}", path, format_size(max_crash_report_bytes));
  const auto close_file = [](FILE* file) { std::ignore = fclose(file); };
  const std::unique_ptr<FILE, decltype(close_file)> file(fopen(path_of_descriptor(node).c_str(), "re"),
                                                         close_file);
  if (!file) {
    const int code = errno;
    return os_error(fmt::format("uid {} cannot open {}", geteuid(), path), code);
  }
  std::optional<CrashedThread> thread = read_crash_report(file.get(), pid);
  if (!thread) return fail("{} is damaged, or is another process's", path);
  return std::move(*thread);
}

}  // namespace

bool asks_for_crash_reports(const ProcessFacts& facts) {
  return is_switched_on(facts, "DbgEnableMiniDump") &&
         (is_switched_on(facts, "EnableCrashReportOnly") || is_switched_on(facts, "EnableCrashReport"));
}

CrashReportFinder::CrashReportFinder(ProcessFacts facts, int host_pid, uint32_t uid)
    : facts_(std::move(facts)), host_pid_(host_pid), uid_(uid) {
  std::string path = runtime_variable(facts_, "DbgMiniDumpName");
  if (path.empty()) path = "/tmp/coredump.%p";
  apps_folder_name_ = parent_directory(path);
  name_pattern_ = glob_of_template(file_name(path), facts_);
}

Status CrashReportFinder::prepare(const std::vector<std::string>& folders) {
  apps_folder_ = open_folder_of_process(host_pid_, apps_folder_name_);
  is_through_proc_ = static_cast<bool>(apps_folder_);
  if (!apps_folder_ && apps_folder_name_.starts_with('/')) apps_folder_ = open_own_folder(apps_folder_name_);
  if (geteuid() != 0 && geteuid() != uid_)
    return fail("only uid {} and root can read it, and eventpiped runs as uid {}", uid_, geteuid());
  if (apps_folder_) return {};
  return fail("its folder {} is missing or cannot be seen from here, so it is looked for only in {}",
              apps_folder_name_,
              folders.empty() ? "discovery.crash_reports, which is empty" : join(folders, ", "));
}

Result<CrashReportFinder::Found> CrashReportFinder::find_in(int folder,
                                                            const std::string& folder_name) const {
  // The report is written just before the end, unless a dump follows it.
  const Nanos oldest = std::min(monotonic_now() - facts_.started + second,
                                is_switched_on(facts_, "EnableCrashReportOnly") ? 10 * second : 10 * minute);
  const auto names = list_directory(path_of_descriptor(folder));
  if (!names) return fail("{} cannot be listed", folder_name);
  Error problem{"", ENOENT};
  size_t tried = 0;
  // Names that hold a time sort by it, so the newest is tried first.
  for (auto name = names->rbegin(); name != names->rend() && tried < max_reports_tried; ++name) {
    if (!glob_match(name_pattern_, *name)) continue;
    const FileDescriptor node(openat(folder, name->c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat info{};
    if (!node || fstat(node.get(), &info) != 0 || !S_ISREG(info.st_mode) || info.st_uid != uid_) continue;
    if (info.st_mtim.tv_sec < (utc_now() - oldest) / second) continue;
    ++tried;
    const std::string path = fmt::format("{}/{}", folder_name, *name);
    auto thread = read_report_node(node.get(), path, static_cast<uint64_t>(info.st_size), facts_.pid);
    if (thread) return Found{path, std::move(*thread)};
    problem = {thread.error().message};
  }
  return problem;
}

Result<CrashReportFinder::Found> CrashReportFinder::find(const std::vector<std::string>& folders) const {
  Result<Found> best = fail("its folder {} is missing or cannot be seen", apps_folder_name_);
  if (apps_folder_) best = find_in(apps_folder_.get(), apps_folder_name_);
  const auto is_absent = [](const Result<Found>& found) { return !found && found.error().code == ENOENT; };
  // A folder of ours with the app's name for it is the same folder only if it is known to be shared.
  if (is_absent(best) && !is_through_proc_ && std::ranges::count(folders, apps_folder_name_) == 0)
    best = fail("it is not in {}, which the app may not share with eventpiped", apps_folder_name_);
  for (size_t at = 0; !best && at < folders.size(); ++at) {
    const FileDescriptor folder = open_own_folder(folders[at]);
    if (!folder) continue;
    if (Result<Found> found = find_in(folder.get(), folders[at]); !is_absent(found)) best = std::move(found);
  }
  return best;
}

}  // namespace ep::daemon
