#include "io/folder_watch.hpp"

#include <sys/inotify.h>

#include <map>
#include <set>

namespace ep::io {

struct FolderWatch::State {
  StreamPtr stream;
  std::function<void(const Change&)> changed;
  std::map<int, std::set<std::string>> paths;  // several may lead to one inode

  Task<> read_all() {
    Buffer buffer(4096);
    while (true) {
      const Result<size_t> count = co_await stream->read_some(buffer);
      if (!count) co_return;
      Cursor in(Bytes(buffer).first(*count));
      while (!in.at_end() && stream->is_open()) dispatch(in);
    }
  }

  void dispatch(Cursor& in) {
    const auto watch = in.read<int>();
    const uint32_t mask = in.u32();
    in.u32();  // cookie
    const std::string_view padded = as_text(in.take(in.u32()));
    if ((mask & IN_Q_OVERFLOW) != 0) return changed({"", "", mask});
    const auto found = paths.find(watch);
    if (found == paths.end()) return;
    const std::set<std::string> watched = found->second;
    if ((mask & (IN_IGNORED | IN_MOVE_SELF)) != 0) {
      inotify_rm_watch(stream->descriptor(), watch);
      paths.erase(found);
    }
    for (const std::string& path : watched)
      changed({path, std::string(padded.substr(0, padded.find('\0'))), mask});
  }
};

FolderWatch::FolderWatch(std::function<void(const Change&)> changed) : state_(std::make_shared<State>()) {
  state_->changed = std::move(changed);
}

FolderWatch::~FolderWatch() {
  if (state_->stream) state_->stream->close();
}

Status FolderWatch::add(const std::string& path, uint32_t mask) {
  if (!state_->stream) {
    FileDescriptor instance(inotify_init1(IN_CLOEXEC));
    if (!instance) return os_error("cannot use inotify (see fs.inotify.max_user_instances)", errno);
    state_->stream = std::make_unique<Stream>(std::move(instance));
    spawn(state_, state_->read_all());
  }
  const int watch =
      inotify_add_watch(state_->stream->descriptor(), path.c_str(), mask | IN_MOVE_SELF | IN_MASK_ADD);
  if (watch < 0) {
    const int code = errno;
    return os_error("cannot watch " + path, code);
  }
  for (auto& [other, paths] : state_->paths) paths.erase(path);
  state_->paths[watch].insert(path);
  return {};
}

// inotify reports a folder's deletion only when nothing refers to the folder, and an open socket in it does.
// So this checks that the path still leads to the watched folder.
bool FolderWatch::is_watching(const std::string& path) const {
  if (!state_->stream) return false;
  const int watch = inotify_add_watch(state_->stream->descriptor(), path.c_str(), IN_MOVE_SELF | IN_MASK_ADD);
  const auto known = state_->paths.find(watch);
  return known != state_->paths.end() && known->second.contains(path);
}

}  // namespace ep::io
