#include "ipc/socket_folders.hpp"

#include <sys/inotify.h>

#include "base/log.hpp"

namespace ep::ipc {
namespace {

constexpr std::string_view socket_prefix = "dotnet-diagnostic-";
constexpr std::string_view shortest_socket_name = "dotnet-";

}  // namespace

bool is_diagnostic_socket_name(std::string_view name) {
  return name.starts_with(socket_prefix) ||
         (name.starts_with(shortest_socket_name) && socket_prefix.starts_with(name));
}

Result<std::vector<std::string>> list_diagnostic_sockets(const std::string& folder) {
  const auto names = list_directory(folder);
  if (!names) return names.error();
  std::vector<std::string> paths;
  for (const std::string& name : *names) {
    if (is_diagnostic_socket_name(name)) paths.push_back(fmt::format("{}/{}", folder, name));
  }
  return paths;
}

Status check_folder_length(const std::string& folder) {
  if (folder.size() + 1 + shortest_socket_name.size() <= max_socket_path_bytes) return {};
  return fail(
      "{} is too long for a TMPDIR: a socket's path may have at most {} bytes, so an app that knows the "
      "folder "
      "by this name makes none there; give the app a shorter TMPDIR",
      folder, max_socket_path_bytes);
}

SocketFolders::SocketFolders(std::vector<std::string> folders, Handlers handlers)
    : folders_(std::move(folders)),
      handlers_(std::move(handlers)),
      watch_([this](const io::FolderWatch::Change& change) { changed(change); }),
      retry_([this] { watch_and_list(); }) {
  watch_and_list();
}

void SocketFolders::watch_and_list() {
  for (const std::string& folder : folders_) {
    if (watch_.is_watching(folder)) continue;
    Status status = watch_.add(folder, IN_CREATE | IN_MOVED_TO | IN_ATTRIB | IN_DELETE | IN_ONLYDIR);
    if (!status) retry_.set(monotonic_now() + 2 * second);
    if (status) status = check_folder_length(folder);
    if (status) {
      problems_.erase(folder);
    } else if (problems_.emplace(folder, status.error().message).second) {
      log::warning("{}", status.error().message);
    }
    list(folder);
  }
}

void SocketFolders::list(const std::string& folder) const {
  if (const auto paths = list_diagnostic_sockets(folder)) {
    for (const std::string& path : *paths) handlers_.found(path);
  }
}

void SocketFolders::changed(const io::FolderWatch::Change& change) {
  if (change.watched.empty()) {
    for (const std::string& folder : folders_) list(folder);
    return;
  }
  // The folder itself has gone or changed, or may be about to go.
  if (change.name.empty() || (change.mask & IN_DELETE) != 0)
    retry_.set_no_later_than(monotonic_now() + 100 * millisecond);
  if (is_diagnostic_socket_name(change.name)) {
    const std::string path = fmt::format("{}/{}", change.watched, change.name);
    ((change.mask & IN_DELETE) != 0 ? handlers_.removed : handlers_.found)(path);
  }
}

}  // namespace ep::ipc
