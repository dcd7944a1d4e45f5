// Commands that would tell more, ready for a shell.
#pragma once

#include "analysis/aggregates/model.hpp"

namespace ep::report {

// Records the running process for ten seconds, with these options of `record`.
std::string record_next(const Aggregates& process, std::string_view options);
// Shows where each thread stands, running or not.
std::string stacks_next(const Aggregates& process);
// Runs a command such as "info" on the process's traces.
std::string read_next(const Aggregates& process, std::string_view command, std::string_view options = "");
// Writes one kind of profile from the process's traces, from that time on.
std::string profile_next(const Aggregates& process, std::string_view profile, Timestamp since);
// "--since 2026-03-01T14:30:00Z"
std::string since_option(const Aggregates& process, Timestamp since);

}  // namespace ep::report
