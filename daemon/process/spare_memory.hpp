#pragma once

#include "daemon/process/cgroup.hpp"

namespace ep::daemon {

// From /proc/meminfo. Without that file, it has more to spare than any limit.
Usage machine_memory();
// The one with less to spare.
Usage tighter_of(const std::optional<Usage>& one, const Usage& other);
// What this program may still take, by its cgroup and by the machine.
uint64_t own_spare_bytes();

}  // namespace ep::daemon
