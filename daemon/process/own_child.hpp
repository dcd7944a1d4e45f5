#pragma once

#include <sys/types.h>

#include "base/file.hpp"

namespace ep::daemon {

// Starts this program again, for work whose memory must not be the daemon's. The child gets `descriptors` as
// its own 1, 2, 3 and so on, and no others. It has a low priority, and is the first that the kernel kills for
// memory.
Result<pid_t> spawn_self(std::vector<std::string> arguments, const std::vector<FileDescriptor>& descriptors);

}  // namespace ep::daemon
