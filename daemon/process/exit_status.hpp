#pragma once

#include <optional>

namespace ep::daemon {

// The status, as wait(2) gives it, of a process that is not our child and has ended or is about to. From
// Linux 6.15 its pidfd keeps that; before, it can be read only until the parent has collected it. This blocks
// for up to half a second.
std::optional<int> exit_status(int pid, int pid_descriptor);

}  // namespace ep::daemon
