#include "sinks/shared_descriptor.hpp"

#include <poll.h>
#include <unistd.h>

#include <cerrno>

namespace ep::sinks {

Result<size_t> write_when_ready(int descriptor, Bytes piece, const std::string& name) {
  if (pollfd request{descriptor, POLLOUT, 0}; poll(&request, 1, 100) <= 0) return size_t{0};
  const ssize_t count = write(descriptor, piece.data(), piece.size());
  if (count >= 0) return static_cast<size_t>(count);
  const int code = errno;
  if (code == EINTR || code == EAGAIN) return size_t{0};
  return os_error("cannot write " + name, code);
}

}  // namespace ep::sinks
