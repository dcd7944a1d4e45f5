// The results of the operations, as text and as JSON.
#pragma once

#include "daemon/service/status.hpp"

namespace ep::daemon {

std::string_view state_name(RecordingState state);

std::string to_text(const DaemonStatus& status);
std::string to_text(const ProcessList& list);
std::string to_json(const DaemonStatus& status);
std::string to_json(const ProcessList& list);
std::string to_json(const ConfigStatus& status);
std::string to_json(const Outcome& outcome);
// Parses the output of to_json(ProcessList).
Result<ProcessList> parse_process_list(std::string_view json);

}  // namespace ep::daemon
