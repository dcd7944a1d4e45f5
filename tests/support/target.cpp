#include "tests/support/target.hpp"

#include <array>
#include <csignal>
#include <stdexcept>

#include "base/text.hpp"

namespace ep::test {
namespace {

std::string runtime_root(int runtime) {
  return tool_path(runtime == 3 ? "runtimes/3.1" : fmt::format("runtimes/{}", runtime));
}

std::string target_assembly(int runtime) {
  return tool_path(runtime == 3 ? "target/release_netcoreapp3.1/Target.dll"
                                : "target/release_net6.0/Target.dll");
}

Arguments with_free_port(Arguments arguments) {
  arguments.insert(arguments.end(), {"--urls", "http://127.0.0.1:0"});
  return arguments;
}

}  // namespace

bool require_runtime(int runtime) {
  return (exists(runtime_root(runtime)) && exists(target_assembly(runtime))) ||
         skip(fmt::format(".NET {} or the programs in tests/dotnet are missing; run scripts/prepare-tests",
                          runtime));
}

Arguments target_command_line(int runtime) {
  return {runtime_root(runtime) + "/dotnet", target_assembly(runtime)};
}

App::App(const AppOptions& options, const std::string& root, const std::string& assembly,
         const Arguments& arguments)
    : tmpdir_(options.tmpdir.empty() ? folder_.shared_folder("tmp") : options.tmpdir),
      launched_(!options.launcher.empty()) {
  Arguments host{root + "/dotnet", assembly};
  if (root.empty()) {
    host = {assembly};
  } else if (options.user) {
    for (const char* part : {"/dotnet", "/host", "/shared"})
      copy_for_other_users(root + part, folder_ / "net" + part);
    copy_for_other_users(parent_directory(assembly), folder_ / "app");
    host = {folder_ / "net/dotnet", (folder_ / "app/").append(file_name(assembly))};
  }
  Arguments line = options.launcher;
  line.insert(line.end(), host.begin(), host.end());
  line.insert(line.end(), arguments.begin(), arguments.end());

  SpawnOptions spawn{.environment = options.environment, .directory = folder_.path(), .user = options.user};
  spawn.environment.emplace("TMPDIR", tmpdir_);
  process_ = std::make_unique<Subprocess>(line, spawn);
}

pid_t App::pid() const {
  return launched_ ? process_->innermost_pid() : process_->pid();
}

std::string App::socket_path() const {
  std::string path;
  const auto found = [&] {
    const auto names = list_directory(tmpdir_);
    if (!names) return false;
    const std::string prefix = launched_ ? "dotnet-diagnostic-" : fmt::format("dotnet-diagnostic-{}-", pid());
    for (const auto& name : *names) {
      if (name.starts_with(prefix)) path = fmt::format("{}/{}", tmpdir_, name);
    }
    return !path.empty();
  };
  if (!wait_until(found)) throw std::runtime_error("no diagnostic socket appeared in " + tmpdir_);
  return path;
}

void App::wait_for_commands() const {
  // One thread serves all commands in turn, so the answer to a later one (ProcessInfo) is proof.
  const FileDescriptor socket = connect_unix(socket_path());
  std::array<uint8_t, 1> answer{};
  if (!send_all(socket, std::string_view("DOTNET_IPC_V1\0\x14\0\x04\0\0\0", 20)) ||
      !read_some(socket.get(), answer))
    throw std::runtime_error("the app's diagnostic socket does not answer");
}

void App::signal(int number) const {
  if (process_->running()) ::kill(pid(), number);
}

void App::kill() {
  signal(SIGKILL);
  process_->wait();
}

std::string App::next_line(Nanos timeout) {
  if (auto line = process_->read_line(timeout)) return std::move(*line);
  throw std::runtime_error(fmt::format(
      "the app {}. It said:\n{}", process_->running() ? "does not answer" : "has ended", process_->errors()));
}

Target::Target(const AppOptions& options)
    : App(options, runtime_root(options.runtime), target_assembly(options.runtime), options.arguments),
      runtime_(options.runtime) {
  if (options.wait_ready && !ready())
    throw std::runtime_error("Target did not start:\n" + process().errors());
}

bool Target::ready(Nanos timeout) {
  // A runtime that has been suspended for five seconds prints a notice first.
  while (!ready_) {
    const auto line = process().read_line(timeout);
    if (!line) return false;
    ready_ = line->starts_with("ready ");
  }
  return true;
}

void Target::send(std::string_view line) {
  process().write(fmt::format("{}\n", line));
}

std::string Target::answer(Nanos timeout) {
  if (!ready(timeout)) throw std::runtime_error("Target did not start:\n" + process().errors());
  const std::string line = next_line(timeout);
  if (!line.starts_with("ok")) throw std::runtime_error("Target answered: " + line);
  return std::string(trim(std::string_view(line).substr(2)));
}

std::string Target::command(std::string_view line) {
  send(line);
  return answer();
}

void Target::wait_enabled(bool enabled) {
  if (!wait_until([&] { return (command("enabled") == "true") == enabled; })) {
    throw std::runtime_error(enabled ? "nothing enabled Test-Numbers" : "Test-Numbers stayed enabled");
  }
  if (runtime_ >= 11) wait_for_commands();
}

int Target::exit() {
  process().close_input();
  return process().wait();
}

std::string Spinner::single_file() {
  return tool_path("spinner-single-file/Spinner");
}

std::string Spinner::native_aot() {
  return tool_path("spinner-native-aot/Spinner");
}

Spinner::Spinner(const AppOptions& options, const std::string& executable)
    : App(options, executable.empty() ? runtime_root(options.runtime) : "",
          executable.empty() ? tool_path("spinner/release/Spinner.dll") : executable, options.arguments) {
  if (options.wait_ready) next_line(patience);
}

bool require_published_apps() {
  return (exists(Spinner::single_file()) && exists(Spinner::native_aot())) ||
         skip("the single-file or the Native AOT app is missing; run scripts/prepare-tests");
}

Shop::Shop(const AppOptions& options)
    : App(options, runtime_root(newest_runtime), tool_path("shop/release/Shop.Api.dll"),
          with_free_port(options.arguments)) {
  if (options.wait_ready) port();
}

uint16_t Shop::port() {
  while (port_ == 0) {
    const std::string line = next_line(patience);
    if (contains(line, "Now listening on"))
      port_ = static_cast<uint16_t>(std::stoi(line.substr(line.rfind(':') + 1)));
  }
  return port_;
}

std::string Shop::url(std::string_view path) {
  return fmt::format("http://127.0.0.1:{}{}", port(), path);
}

void record_with_dotnet_trace(const App& target, const std::string& path, const Arguments& options,
                              const std::function<void()>& work) {
  const TempDir own_tmpdir;
  Arguments line{"dotnet-trace", "collect", "--diagnostic-port", target.socket_path() + ",connect",
                 "-o",           path};
  line.insert(line.end(), options.begin(), options.end());
  Subprocess tool(line, {.environment = {{"TMPDIR", own_tmpdir.path()}}});
  // It creates the file once the session is open.
  if (wait_until([&] { return exists(path) || !tool.running(); }) && tool.running()) {
    work();
    tool.signal(SIGINT);
    if (tool.wait() == 0) return;
  }
  throw std::runtime_error(fmt::format("dotnet-trace failed:\n{}{}", tool.output(), tool.errors()));
}

}  // namespace ep::test
