#include "io/unix_socket.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.hpp"

namespace ep::io {
namespace {

constexpr size_t max_socket_path = sizeof(sockaddr_un::sun_path) - 1;

using SocketCall = int (*)(int, const sockaddr*, socklen_t);

// `shown` is the path that the user knows.
Result<FileDescriptor> socket_at(const std::string& path, SocketCall call, const std::string& shown) {
  if (path.size() > max_socket_path) {
    return Error{fmt::format("{}: a socket's path may have at most {} bytes", shown, max_socket_path),
                 ENAMETOOLONG};
  }
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, path.size());
  FileDescriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // The node takes this mode when it is bound, so it is never more open than that.
  if (socket) fchmod(socket.get(), 0600);
  if (!socket || call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return os_error(shown, errno);
  }
  return socket;
}

Result<FileDescriptor> bind_at(const std::string& path) {
  const std::string shown = "cannot listen on " + path;
  if (path.size() <= max_socket_path) return socket_at(path, bind, shown);
  const auto folder = open_file(parent_directory(path), O_PATH | O_DIRECTORY);
  if (!folder) return folder.error();
  return socket_at(fmt::format("/proc/self/fd/{}/{}", folder->get(), file_name(path)), bind, shown);
}

}  // namespace

Result<FileDescriptor> connect_unix(const std::string& path) {
  if (path.size() <= max_socket_path) return socket_at(path, connect, "cannot connect to " + path);
  const auto node = open_file(path, O_PATH);
  if (!node) return node.error();
  auto connected = connect_unix(*node);
  if (!connected) return os_error("cannot connect to " + path, connected.error().code);
  return connected;
}

Result<FileDescriptor> connect_unix(const FileDescriptor& node) {
  return socket_at(fmt::format("/proc/self/fd/{}", node.get()), connect, "cannot connect");
}

Result<FileDescriptor> listen_unix(const std::string& path, uint32_t mode, std::optional<uint32_t> group) {
  if (struct stat info{}; lstat(path.c_str(), &info) == 0) {
    if (!S_ISSOCK(info.st_mode)) {
      return Error{fmt::format("cannot listen on {}: a {} is there, not a socket; move it away", path,
                               S_ISREG(info.st_mode) ? "regular file" : "folder or link"),
                   EEXIST};
    }
    const auto probe = connect_unix(path);
    if (probe || probe.error().code == EAGAIN) {
      return Error{fmt::format("cannot listen on {}: it is a live socket, in use by another process", path),
                   EADDRINUSE};
    }
    if (probe.error().code != ECONNREFUSED) return probe.error();
    unlink(path.c_str());
  }
  auto socket = bind_at(path);
  if (!socket) return socket;
  const bool owned = !group || lchown(path.c_str(), static_cast<uid_t>(-1), *group) == 0;
  const bool opened =
      owned && (mode == 0600 || fchmodat(AT_FDCWD, path.c_str(), mode, AT_SYMLINK_NOFOLLOW) == 0);
  if (opened && listen(socket->get(), SOMAXCONN) == 0) return socket;
  const int code = errno;
  unlink(path.c_str());
  return os_error((owned ? "cannot listen on " : "cannot set the group of ") + path, code);
}

Peer peer_of(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
  return {credentials.pid, credentials.uid};
}

}  // namespace ep::io
