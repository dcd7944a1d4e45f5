#include <sys/ioctl.h>
#include <unistd.h>

#include "base/text.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/process_arguments.hpp"

namespace ep::cli {
namespace {

struct TopArguments {
  Locations locations;
  daemon::ControlRequest request{.verb = daemon::ControlRequest::Verb::top};
  bool once = false;
};

// Draws over the last screen, with as many lines as fit.
std::string as_screen(std::string_view table) {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col == 0) size = {.ws_row = 24, .ws_col = 80};
  std::string screen = "\x1b[H";
  size_t rows = 1;
  for (const std::string_view line : split(table, '\n')) {
    rows += line.size() / size.ws_col + 1;
    if (rows > size.ws_row) break;
    screen += fmt::format("{}\x1b[K\n", line);
  }
  return screen + "\x1b[J";
}

int run_top(const TopArguments& arguments) {
  const bool draws = isatty(STDOUT_FILENO) == 1 && !arguments.request.json;
  const std::string state_directory = arguments.locations.state_directory();
  for (std::string_view clearing = "\x1b[2J";; clearing = "") {
    const Result<daemon::ControlReply> reply = daemon::ask_daemon(state_directory, arguments.request);
    if (!reply) return report_error(reply.error());
    if (arguments.once || arguments.request.json || reply->exit_status != 0) return print_reply(*reply);
    const std::string text = draws ? std::string(clearing) + as_screen(reply->output) : reply->output + "\n";
    if (!write_all(STDOUT_FILENO, as_bytes(text))) return exit_success;
    sleep(1);
  }
}

}  // namespace

Command top_command() {
  const auto arguments = std::make_shared<TopArguments>();
  Command command{"top",
                  "Show a live table of the daemon's processes, each with its latest finding",
                  {"eventpiped top", "kubectl exec POD -c eventpiped -- eventpiped top --once"},
                  arguments->locations.options(),
                  [arguments] { return run_top(*arguments); }};
  command.options.push_back({"--once", "Print it one time", &arguments->once});
  command.options.push_back({"--json", "Print it one time, in JSON", &arguments->request.json});
  return command;
}

}  // namespace ep::cli
