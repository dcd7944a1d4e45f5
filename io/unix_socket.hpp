// Unix sockets at paths of any length. Nothing here blocks, and any thread may call it.
#pragma once

#include <optional>

#include "base/file.hpp"

namespace ep::io {

// The socket does not block. Fails with EAGAIN when the listener's backlog is full.
Result<FileDescriptor> connect_unix(const std::string& path);
// To the socket that `node`, opened with O_PATH, stands for.
Result<FileDescriptor> connect_unix(const FileDescriptor& node);

// Replaces a socket that nobody listens on, and refuses anything else that is in the way.
Result<FileDescriptor> listen_unix(const std::string& path, uint32_t mode,
                                   std::optional<uint32_t> group = {});

struct Peer {
  int pid = 0;  // in our PID namespace; 0 when it is not visible from there
  uint32_t uid = 0;
};
Peer peer_of(int socket);

}  // namespace ep::io
