// The commands that ask the running daemon.
#include "daemon/cli/commands.hpp"
#include "daemon/cli/locations.hpp"
#include "daemon/control/control.hpp"

namespace ep::cli {
namespace {

using Verb = daemon::ControlRequest::Verb;

struct ControlArguments {
  Locations locations;
  daemon::ControlRequest request;
};

int ask_and_print(const ControlArguments& arguments) {
  const auto reply = daemon::ask_daemon(arguments.locations.state_directory(), arguments.request);
  if (!reply) return report_error(reply.error());
  fmt::print("{}", reply->output);
  for (const std::string& error : reply->errors) report_error({error});
  return reply->exit_status;
}

// `operand` is the positional argument, if the command has one.
Command control_command(Command command, Verb verb, std::optional<Option> operand = std::nullopt) {
  const auto arguments = std::make_shared<ControlArguments>();
  arguments->request.verb = verb;
  command.options = arguments->locations.options();
  command.options.push_back({"--json", "Answer in JSON", &arguments->request.json});
  if (verb == Verb::start) {
    command.options.push_back(
        {"--wait", "Return when the files are whole, and print their paths", &arguments->request.wait});
  }
  if (operand) {
    operand->value = &arguments->request.argument;
    command.options.push_back(*operand);
  }
  command.run = [arguments] { return ask_and_print(*arguments); };
  return command;
}

}  // namespace

std::vector<Command> control_commands() {
  return {
      control_command({"status",
                       "Show the running daemon's recordings, sinks and triggers",
                       {"eventpiped status -c policy.yaml"}},
                      Verb::status),
      control_command({"reload",
                       "Have the daemon read its policy file now, and report errors",
                       {"eventpiped reload -c policy.yaml"}},
                      Verb::reload),
      control_command(
          {"start",
           "Run a policy now on every process that it matches",
           {"eventpiped start deep-dive --wait"}},
          Verb::start,
          Option{.names = "policy", .help = "Its name", .placeholder = "POLICY", .required = true}),
      control_command({"dump", "Write what the ring sinks hold to files", {"eventpiped dump blackbox"}},
                      Verb::dump,
                      Option{.names = "sink", .help = "One ring sink. Default: all", .placeholder = "SINK"}),
      control_command(
          {"fire", "Fire a trigger by hand", {"eventpiped fire slow-gc"}}, Verb::fire,
          Option{.names = "trigger", .help = "Its name", .placeholder = "TRIGGER", .required = true}),
  };
}

}  // namespace ep::cli
