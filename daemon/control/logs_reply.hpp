#pragma once

#include "daemon/control/control.hpp"
#include "daemon/service/log_followers.hpp"

namespace ep::daemon {

// A query as a control request's `argument`, and back. The request itself has the choice of a process.
std::string encode(const LogQuery& query);
Result<LogQuery> log_query_of(const ControlRequest& request);

// What `logs` prints, with or without a daemon.
ControlReply logs_reply(const LogResult& result, bool as_json);

}  // namespace ep::daemon
