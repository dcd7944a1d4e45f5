// Real .NET processes to trace: tests/dotnet/Target, whose sources list its commands, and examples/shop.
#pragma once

#include <memory>

#include "tests/support/net.hpp"
#include "tests/support/subprocess.hpp"

namespace ep::test {

// Runtimes go by their major version: 3 (for 3.1), 6, 8, 9, 10 and 11. This is the newest with an SDK.
constexpr int newest_runtime = 10;

// Skips, as require_tool() does, unless this runtime and the .NET programs are there.
[[nodiscard]] bool require_runtime(int runtime = newest_runtime);

// The command line that starts Target, for tests that have something else start it.
Arguments target_command_line(int runtime = newest_runtime);

struct AppOptions {
  int runtime = newest_runtime;  // Shop always runs on the SDK's
  std::string tmpdir;            // where its socket appears; by default a folder of its own
  Environment environment;
  Arguments arguments;  // Target runs each as a command; take the answers with answer()
  Arguments launcher;  // goes before the command line, such as {"unshare", "--pid", "--fork", "--kill-child"}
  std::optional<User> user;
  bool wait_ready = true;  // false for an app that starts suspended
};

class App {
 public:
  // As the test sees it, whatever the app's PID namespace.
  pid_t pid() const;
  const std::string& tmpdir() const { return tmpdir_; }
  // Waits for the diagnostic socket to appear, and returns its path.
  std::string socket_path() const;
  // .NET 11 answers a request for a session before it enables the providers. This returns once the runtime
  // has carried out every command that it has answered.
  void wait_for_commands() const;
  Subprocess& process() { return *process_; }
  void signal(int number) const;
  // SIGKILL, and waits for the end.
  void kill();

 protected:
  // With an empty `root`, `assembly` is an executable that holds its own runtime.
  App(const AppOptions& options, const std::string& root, const std::string& assembly,
      const Arguments& arguments);
  // The next line of output. Throws if none comes.
  std::string next_line(Nanos timeout);

 private:
  TempDir folder_;
  std::string tmpdir_;
  bool launched_ = false;
  std::unique_ptr<Subprocess> process_;
};

// Its process name is "Target".
class Target : public App {
 public:
  explicit Target(const AppOptions& options = {});

  // False if Main has not begun by the deadline.
  [[nodiscard]] bool ready(Nanos timeout = patience);
  // Returns the command's result, and throws if it failed.
  std::string command(std::string_view line);
  void send(std::string_view line);
  std::string answer(Nanos timeout = patience);
  // Waits until some session listens to Test-Numbers, or none does. On 3.1 and 11 that is after its OK.
  void wait_enabled(bool enabled = true);
  // Returns from Main, and gives the exit status.
  int exit();

 private:
  int runtime_;
  bool ready_ = false;
};

// tests/dotnet/Spinner, in one of the forms in which an app can be deployed.
class Spinner : public App {
 public:
  // The paths of its executables.
  static std::string single_file();
  static std::string native_aot();

  // Without an executable, it runs on options.runtime.
  explicit Spinner(const AppOptions& options, const std::string& executable = "");

  // In the mode "deep" its loop calls a method with a large frame, and in "leaf" one with none.
  void spin(const std::string& mode = "") { process().write(mode + "\n"); }
};

// Skips unless the single-file and the Native AOT Spinner are there.
[[nodiscard]] bool require_published_apps();

// Its process name is "Shop.Api". It has served no request when the constructor returns.
class Shop : public App {
 public:
  explicit Shop(const AppOptions& options = {});

  // Waits until it listens.
  uint16_t port();
  std::string url(std::string_view path);
  HttpReply get(std::string_view path) { return http_get(port(), path); }

 private:
  uint16_t port_ = 0;
};

// Records `target` with dotnet-trace while `work` runs. `options` are dotnet-trace's, such as
// {"--providers", "Test-Numbers:0x3:5"}. Needs require_tool("dotnet-trace").
void record_with_dotnet_trace(const App& target, const std::string& path, const Arguments& options,
                              const std::function<void()>& work);

}  // namespace ep::test
