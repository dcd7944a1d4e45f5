// Writes to a descriptor that other programs share, and that therefore cannot be made non-blocking.
#pragma once

#include "base/file.hpp"

namespace ep::sinks {

// Waits up to 100 ms for room, and returns how many bytes it wrote, which may be none. A pipe that has room
// takes up to PIPE_BUF bytes in one piece and without blocking, so give a pipe no more than that.
Result<size_t> write_when_ready(int descriptor, Bytes piece, const std::string& name);

}  // namespace ep::sinks
