// Sending an open descriptor along with bytes, over a Unix socket.
#pragma once

#include "base/file.hpp"

namespace ep::io {

// Returns how many bytes were sent. A negative `descriptor` sends the bytes alone.
Result<size_t> send_with_descriptor(int socket, Bytes bytes, int descriptor);

struct Received {
  size_t count = 0;           // 0 at the end
  FileDescriptor descriptor;  // if one came with the bytes
};
Result<Received> receive_with_descriptor(int socket, std::span<uint8_t> into);

}  // namespace ep::io
