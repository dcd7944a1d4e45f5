#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/process_arguments.hpp"
#include "daemon/cli/trace_arguments.hpp"
#include "daemon/control/trace_access.hpp"

namespace ep::cli {
namespace {

struct TailArguments {
  Locations locations;
  daemon::TailQuery query;
  bool json = false;
};

int copy_until_either_ends(const FileDescriptor& from_daemon) {
  std::signal(SIGPIPE, SIG_IGN);
  Buffer chunk(64 * kibibyte);
  while (true) {
    std::array<pollfd, 2> ends{{{from_daemon.get(), POLLIN, 0}, {STDOUT_FILENO, 0, 0}}};
    if (poll(ends.data(), ends.size(), -1) < 0) continue;
    if (ends[1].revents != 0) return exit_success;
    const Result<size_t> count = read_some(from_daemon.get(), chunk);
    if (!count) return report_error(count.error());
    if (*count == 0) return report_error({"the daemon has stopped"});
    if (const Status written = write_all(STDOUT_FILENO, Bytes(chunk).first(*count)); !written)
      return written.error().code == EPIPE ? exit_success : report_error(written.error());
  }
}

int run_tail(const TailArguments& arguments) {
  if (const auto filter = analysis::EventFilter::make(arguments.query.events); !filter)
    return report_error(filter.error(), exit_usage);
  // The daemon gets a pipe of its own, so that it never writes to a terminal, and sees when this command
  // ends.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return report_error(os_error("cannot make a pipe", errno));
  const FileDescriptor from_daemon(ends[0]);
  const Result<daemon::ControlReply> reply = daemon::ask_daemon(
      arguments.locations.state_directory(), {.verb = daemon::ControlRequest::Verb::tail,
                                              .argument = encode(arguments.query),
                                              .json = arguments.json,
                                              .output = std::make_shared<FileDescriptor>(ends[1])});
  if (!reply) return report_error(reply.error());
  return reply->exit_status == 0 ? copy_until_either_ends(from_daemon) : print_reply(*reply);
}

}  // namespace

Command tail_command() {
  const auto arguments = std::make_shared<TailArguments>();
  Command command{
      "tail",
      "Show the daemon's events as they come",
      {"eventpiped tail --event 'Exception*'", "eventpiped tail requests --where 'Status=5*' --json"},
      filter_options(arguments->query.events),
      [arguments] { return run_tail(*arguments); }};
  command.options.push_back(
      {"policy", "Only these policies. Default: all", &arguments->query.policies, "POLICY"});
  command.options.push_back({"--json", "Print JSON lines, with stacks", &arguments->json});
  for (const Option& option : arguments->locations.options()) command.options.push_back(option);
  return command;
}

}  // namespace ep::cli
