#include <cerrno>

#include "base/log.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/locations.hpp"
#include "daemon/control/stacks_reply.hpp"
#include "daemon/sources/eventpipe/standby.hpp"
#include "ipc/procfs.hpp"

namespace ep::cli {
namespace {

struct StacksArguments {
  Locations locations;
  daemon::ControlRequest request{.verb = daemon::ControlRequest::Verb::stacks};
};

Status check_choice(const daemon::ProcessChoice& choice) {
  if ((choice.pid.empty() ? 0 : 1) + (choice.name.empty() ? 0 : 1) + (choice.instance.empty() ? 0 : 1) > 1)
    return fail("give at most one of -p PID, -n NAME and --instance PREFIX");
  const auto pid = static_cast<int>(ipc::procfs::leading_number(choice.pid));
  if (!choice.pid.empty() && (pid <= 0 || std::to_string(pid) != choice.pid))
    return fail("-p: '{}' is not a process id", choice.pid);
  return {};
}

// It looks where `ps` does. A bad policy file is reported, but does not keep anyone from seeing a hung app.
daemon::ControlReply stacks_without_daemon(const StacksArguments& arguments) {
  config::Loaded loaded = arguments.locations.load();
  for (const config::Problem& error : loaded.errors) report_error({"warning: " + error.text()});
  if (!loaded.config) loaded = config::parse({config::builtin_default()});

  log::set_level(log::Level::error);  // the recording's warnings are part of the reply
  daemon::standby::start();
  log::write_in_background();
  daemon::StacksResult result;
  io::run(daemon::take_stacks_alone(loaded.config->discovery, arguments.request.process, result));
  log::flush();
  return daemon::stacks_reply(result, arguments.request.json);
}

int show_stacks(const StacksArguments& arguments) {
  if (const Status usable = check_choice(arguments.request.process); !usable)
    return report_error(usable.error(), exit_usage);
  Result<daemon::ControlReply> reply =
      daemon::ask_daemon(arguments.locations.state_directory(), arguments.request);
  if (!reply && reply.error().code == ECONNREFUSED) reply = stacks_without_daemon(arguments);
  if (!reply) return report_error(reply.error());
  fmt::print("{}", reply->output);
  for (const std::string& error : reply->errors) report_error({error});
  return reply->exit_status;
}

}  // namespace

Command stacks_command() {
  const auto arguments = std::make_shared<StacksArguments>();
  daemon::ProcessChoice& choice = arguments->request.process;
  Command command{"stacks",
                  "Show what every managed thread of a process is doing now, and any deadlock",
                  {"eventpiped stacks -n Shop.Api", "eventpiped stacks -p 1234 --json"},
                  {{"-p,--process-id", "The process. Default: the only one", &choice.pid, "PID"},
                   {"-n,--name", "The same, by its name in `ps`; a glob", &choice.name, "NAME"},
                   {"--instance", "The same, by the start of its instance", &choice.instance, "PREFIX"},
                   {"--json", "Answer in JSON", &arguments->request.json}},
                  [arguments] { return show_stacks(*arguments); }};
  for (const Option& option : arguments->locations.options()) command.options.push_back(option);
  return command;
}

}  // namespace ep::cli
