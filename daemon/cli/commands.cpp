#include "daemon/cli/commands.hpp"

namespace ep::cli {

std::vector<Command> all_commands() {
  std::vector<Command> commands{run_command(), check_command(), ps_command()};
  for (Command& command : control_commands()) commands.push_back(std::move(command));
  commands.push_back(top_command());
  commands.push_back(tail_command());
  commands.push_back(export_command());
  commands.push_back(stacks_command());
  commands.push_back(heap_command());
  commands.push_back(core_command());
  commands.push_back(record_command());
  commands.push_back(logs_command());
  commands.push_back(info_command());
  commands.push_back(convert_command());
  commands.push_back(report_command());
  return commands;
}

}  // namespace ep::cli
