#include "daemon/discovery/launcher.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "config/load.hpp"
#include "daemon/process/arguments.hpp"

namespace ep::daemon {
namespace {

std::vector<std::string> launch_environment(const std::string& port, bool switchable_stacks) {
  const std::string other_ports = config::process_environment("DOTNET_DiagnosticPorts").value_or("");
  std::vector<std::string> variables{fmt::format("DOTNET_DiagnosticPorts={}{}{},suspend", other_ports,
                                                 other_ports.empty() ? "" : ";", port)};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("DOTNET_DiagnosticPorts=")) variables.emplace_back(*entry);
  }
  // .NET 8 can switch stacks off for a session only if it starts with this defined.
  if (switchable_stacks && !config::process_environment("DOTNET_EventPipeEnableStackwalk")) {
    variables.emplace_back("DOTNET_EventPipeEnableStackwalk=1");
  }
  return variables;
}

}  // namespace

Status Launched::start(const std::vector<std::string>& command, const std::string& port,
                       bool switchable_stacks) {
  io::on_signals({SIGCHLD}, [this](int) { reap(); });
  std::vector<std::string> arguments = command;
  std::vector<std::string> environment = launch_environment(port, switchable_stacks);
  const int error = posix_spawnp(&pid_, command.front().c_str(), nullptr, nullptr,
                                 as_c_strings(arguments).data(), as_c_strings(environment).data());
  if (error != 0) return os_error("cannot start " + command.front(), error);
  return {};
}

void Launched::reap() {
  int status = 0;
  if (pid_ == 0 || exit_status_ || waitpid(pid_, &status, WNOHANG) != pid_) return;
  exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  if (on_exit) on_exit();
}

}  // namespace ep::daemon
