#pragma once

#include "daemon/control/control.hpp"
#include "daemon/service/stacks.hpp"

namespace ep::daemon {

// What `stacks` prints, with or without a daemon.
ControlReply stacks_reply(const StacksResult& result, bool as_json);

ControlReply candidates_reply(const Candidates& candidates);

}  // namespace ep::daemon
