#include "daemon/service/policy_watch.hpp"

#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "base/log.hpp"
#include "base/text.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos quiet_time = 100 * millisecond;
constexpr Nanos polling_interval = 2 * second;

bool is_policy_file_name(std::string_view name) {
  const std::string lowered = lowercase(name);
  return !name.starts_with('.') && (lowered.ends_with(".yaml") || lowered.ends_with(".yml"));
}

}  // namespace

PolicyWatch::PolicyWatch(std::string path, Changed changed)
    : path_(std::move(path)),
      changed_(std::move(changed)),
      watch_([this](const io::FolderWatch::Change& change) { note(change); }),
      alarm_([this] { settled(); }) {
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  watch();
}

void PolicyWatch::add(const std::string& path) {
  const Status added =
      watch_.add(path, IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_ATTRIB);
  if (added) return;
  incomplete_ = true;
  if (added.error().code != ENOENT && !std::exchange(warned_, true)) {
    log::warning("{}; looking for changes every 2 s instead", added.error().message);
  }
}

// Watches the path's name in its folder, and does the same for each symbolic link on the way to the file.
void PolicyWatch::watch_path(const std::string& path) {
  std::string at = path;
  for (int links = 0; links < 8; ++links) {
    const std::string folder = parent_directory(at);
    interests_[folder].names.emplace(file_name(at));
    add(folder);
    if (struct stat info{}; lstat(folder.c_str(), &info) == 0 && S_ISLNK(info.st_mode)) {
      interests_[parent_directory(folder)].names.emplace(file_name(folder));
      add(parent_directory(folder));
    }
    std::array<char, PATH_MAX> target{};
    if (readlink(at.c_str(), target.data(), target.size() - 1) <= 0) return;
    at = target[0] == '/' ? target.data() : fmt::format("{}/{}", folder, target.data());
  }
}

void PolicyWatch::watch() {
  interests_.clear();
  incomplete_ = false;
  watch_path(path_);
  if (const auto names = list_directory(path_)) {
    interests_[path_].policy_files = true;
    for (const std::string& name : *names) {
      if (is_policy_file_name(name)) watch_path(fmt::format("{}/{}", path_, name));
    }
    add(path_);
  } else if (access(path_.c_str(), F_OK) == 0) {
    add(path_);  // a change to a file that is mounted into a container raises no event on its folder
  }
  if (incomplete_) alarm_.set(monotonic_now() + polling_interval);
}

void PolicyWatch::note(const io::FolderWatch::Change& change) {
  if (!change.name.empty()) {
    const auto interest = interests_.find(change.watched);
    if (interest == interests_.end()) return;
    const bool listed = interest->second.policy_files && is_policy_file_name(change.name);
    if (!listed && change.name != "..data" && !interest->second.names.contains(change.name)) return;
  }
  const std::string path =
      change.name.empty() ? change.watched : fmt::format("{}/{}", change.watched, change.name);
  struct stat info{};
  const bool is_new_file = (change.mask & IN_CREATE) != 0 && lstat(path.c_str(), &info) == 0 &&
                           S_ISREG(info.st_mode) && info.st_nlink == 1;
  if ((change.mask & IN_MODIFY) != 0 || is_new_file) being_written_.insert(path);
  // A file may be watched under several paths, and only one of them gets the event when it is replaced.
  if ((change.mask & (IN_MOVE | IN_DELETE | IN_IGNORED | IN_Q_OVERFLOW)) != 0) being_written_.clear();
  if ((change.mask & IN_CLOSE_WRITE) != 0) being_written_.erase(path);
  unsettled_ = true;
  alarm_.set(monotonic_now() + quiet_time);
}

void PolicyWatch::settled() {
  const bool was_touched = std::exchange(unsettled_, false);
  if (!being_written_.empty()) return;
  watch();
  changed_(was_touched);
}

}  // namespace ep::daemon
