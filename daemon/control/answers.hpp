#pragma once

#include "daemon/control/control.hpp"
#include "daemon/service/operations.hpp"

namespace ep::daemon {

// Runs the operation that a request on the control socket names, and formats its result.
io::Task<ControlReply> answer(Operations& operations, ControlRequest request);

}  // namespace ep::daemon
