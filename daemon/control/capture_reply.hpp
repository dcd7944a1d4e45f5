#pragma once

#include "daemon/control/control.hpp"
#include "daemon/service/captures.hpp"

namespace ep::daemon {

// From a request with the verb `heap`, or with `core` and the core's type as its argument.
Result<Capture> capture_of(const ControlRequest& request);
ControlReply capture_reply(const CaptureResult& result);

}  // namespace ep::daemon
