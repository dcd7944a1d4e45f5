#pragma once

#include "analysis/events/system_events.hpp"
#include "daemon/sources/room.hpp"

namespace ep::daemon {

class CrashReportFinder;

// Finds out why a process ended, from its exit status, its cgroup and its crash report. It does so once, for
// all of the process's recordings.
class ExitInquiry : public std::enable_shared_from_this<ExitInquiry> {
 public:
  ExitInquiry(ProcessPtr process, std::shared_ptr<Room> room)
      : process_(std::move(process)), room_(std::move(room)) {}

  // Where to look for a crash report, besides the folder that the app's variables name.
  void set_folders(std::vector<std::string> folders) { folders_ = std::move(folders); }
  // Call it when the process is first traced.
  void prepare();
  // Call it when the process is gone. It gives nothing unless the process has vanished().
  io::Task<std::optional<analysis::Exit>> result();

  std::vector<std::string> warnings() const { return warnings_; }

 private:
  io::Task<> open_report_folder();
  io::Task<> inquire();

  ProcessPtr process_;
  std::shared_ptr<Room> room_;
  std::vector<std::string> folders_;
  std::shared_ptr<CrashReportFinder> finder_;  // null if the app writes no crash report
  std::vector<std::string> warnings_;
  bool begun_ = false;
  bool done_ = false;
  io::Signal finished_;
  std::optional<analysis::Exit> exit_;
};

}  // namespace ep::daemon
