#pragma once

#include "base/file.hpp"
#include "base/units.hpp"
#include "daemon/process/crash_report.hpp"
#include "daemon/process/process_facts.hpp"

namespace ep::daemon {

constexpr uint64_t max_crash_report_bytes = 16 * mebibyte;

// Whether the app's variables make the runtime write a crash report.
bool asks_for_crash_reports(const ProcessFacts& facts);

// Finds the crash report of one process. Its methods read files, and may block.
class CrashReportFinder {
 public:
  struct Found {
    std::string path;
    CrashedThread thread;
  };

  // `host_pid` is 0 if the process is not in our PID namespace.
  CrashReportFinder(ProcessFacts facts, int host_pid, uint32_t uid);

  // Call it while the process lives, as the way into its file system goes with it. The error says why its
  // report will not be written or found.
  Status prepare(const std::vector<std::string>& folders);
  // Call it just after the end. It looks in the app's own folder and in `folders`, for a recent file of the
  // app's user that has the name which the app's variables give. It never follows a link to a file. The error
  // is ENOENT if the right folder was searched and has no report.
  Result<Found> find(const std::vector<std::string>& folders) const;

 private:
  Result<Found> find_in(int folder, const std::string& folder_name) const;

  ProcessFacts facts_;
  int host_pid_;
  uint32_t uid_;
  std::string apps_folder_name_;
  std::string name_pattern_;
  FileDescriptor apps_folder_;
  bool is_through_proc_ = false;  // otherwise `apps_folder_` is our folder of that name
};

}  // namespace ep::daemon
