#include <algorithm>

#include "base/log.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/locations.hpp"
#include "daemon/control/control.hpp"
#include "daemon/control/wording.hpp"

namespace ep::cli {
namespace {

struct PsArguments {
  Locations locations;
  bool json = false;
  bool host = false;
};

io::Task<> look_around(config::Discovery discovery, daemon::ProcessList& list) {
  const auto table = std::make_shared<daemon::ProcessTable>(daemon::ProcessTable::Handlers());
  std::ignore = table->configure(discovery);
  co_await table->settle(monotonic_now() + 6 * second);
  list = daemon::list_processes(*table);
  table->stop();
}

// Only a running daemon knows the processes that connect to its listener.
void add_daemon_view(daemon::ProcessList& list, const std::string& state_directory) {
  const auto reply = daemon::ask_daemon(state_directory, {.verb = daemon::ControlRequest::Verb::processes});
  const auto known = reply ? daemon::parse_process_list(reply->output) : reply.error();
  if (!known) return;
  for (const daemon::ProcessRow& row : known->processes) {
    const auto same = std::ranges::find_if(list.processes, [&](const daemon::ProcessRow& seen) {
      if (seen.problem.empty()) return seen.instance == row.instance;
      return row.socket.empty() ? seen.pid == row.pid : seen.socket == row.socket;
    });
    if (same == list.processes.end()) {
      list.processes.push_back(row);
    } else {
      *same = row;
    }
  }
}

int list_runtimes(const PsArguments& arguments) {
  const config::Loaded loaded = arguments.locations.load();
  for (const config::Problem& error : loaded.errors) report_error({error.text()});
  if (!loaded.config) return exit_usage;
  config::Discovery discovery = loaded.config->discovery;
  const bool has_listener = std::exchange(discovery.listen, std::nullopt).has_value();
  discovery.host = discovery.host || arguments.host;

  log::set_level(log::Level::error);  // discovery's warnings are printed with the list
  daemon::ProcessList list;
  io::run(look_around(std::move(discovery), list));
  if (has_listener) add_daemon_view(list, arguments.locations.state_directory());
  fmt::print("{}", arguments.json ? to_json(list) : to_text(list));
  if (list.processes.empty() && !arguments.json && !arguments.host) {
    fmt::print(
        stderr,
        "No .NET process has a socket in the folders searched. Try --host, which looks through /proc.\n");
  }
  return exit_success;
}

}  // namespace

Command ps_command() {
  const auto arguments = std::make_shared<PsArguments>();
  Command command{"ps",
                  "List the .NET processes that can be seen, and why any cannot be reached",
                  {"eventpiped ps", "eventpiped ps --host --json"},
                  arguments->locations.options(),
                  [arguments] { return list_runtimes(*arguments); }};
  command.options.push_back({"--json", "Answer in JSON", &arguments->json});
  command.options.push_back({"--host", "Also look through /proc, as discovery.host does", &arguments->host});
  return command;
}

}  // namespace ep::cli
