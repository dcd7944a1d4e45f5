#pragma once

#include <map>
#include <set>

#include "io/folder_watch.hpp"

namespace ep::daemon {

// Tells when a policy file or folder may have changed: once every writer has closed it, and it has been quiet
// for 100 ms. It follows saves by rename, links, and Kubernetes' swap of a ConfigMap's ..data link.
class PolicyWatch {
 public:
  // `was_touched` is false for a periodic poll, which is used where inotify cannot watch the path.
  using Changed = std::function<void(bool was_touched)>;
  PolicyWatch(std::string path, Changed changed);

  // A writer has it open, or has only just closed it.
  bool is_changing() const { return !being_written_.empty() || unsettled_; }

 private:
  struct Interest {
    std::set<std::string> names;
    bool policy_files = false;
  };

  void watch();
  void watch_path(const std::string& path);
  void add(const std::string& path);
  void note(const io::FolderWatch::Change& change);
  void settled();

  std::string path_;
  Changed changed_;
  io::FolderWatch watch_;
  io::Alarm alarm_;
  std::map<std::string, Interest> interests_;  // by folder
  std::set<std::string> being_written_;
  bool unsettled_ = false;
  bool incomplete_ = false;
  bool warned_ = false;
};

}  // namespace ep::daemon
