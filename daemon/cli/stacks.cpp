#include "daemon/cli/commands.hpp"
#include "daemon/cli/process_arguments.hpp"
#include "daemon/control/stacks_reply.hpp"

namespace ep::cli {
namespace {

int show_stacks(const ProcessArguments& arguments) {
  if (const Status usable = arguments.check_choice(); !usable)
    return report_error(usable.error(), exit_usage);
  return print_reply(arguments.ask([&](config::Discovery discovery) {
    daemon::StacksResult result;
    io::run(daemon::take_stacks_alone(std::move(discovery), arguments.request.process, result));
    return daemon::stacks_reply(result, arguments.request.json);
  }));
}

}  // namespace

Command stacks_command() {
  const auto arguments = std::make_shared<ProcessArguments>();
  arguments->request.verb = daemon::ControlRequest::Verb::stacks;
  return {"stacks",
          "Show what every managed thread of a process is doing now, and any deadlock",
          {"eventpiped stacks -n Shop.Api", "eventpiped stacks -p 1234 --json"},
          arguments->options({{"--json", "Answer in JSON", &arguments->request.json}}),
          [arguments] { return show_stacks(*arguments); }};
}

}  // namespace ep::cli
