#pragma once

#include "daemon/cli/command.hpp"

namespace ep::cli {

Command run_command();
Command check_command();
Command ps_command();
std::vector<Command> control_commands();
Command top_command();
Command tail_command();
Command export_command();
Command stacks_command();
Command heap_command();
Command core_command();
Command record_command();
Command logs_command();
Command info_command();
Command convert_command();
Command report_command();

// In the order of --help.
std::vector<Command> all_commands();

}  // namespace ep::cli
