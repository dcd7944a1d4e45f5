// Drives the eventpiped binary as a user would.
#pragma once

#include <memory>

#include "tests/support/subprocess.hpp"

namespace ep::test {

// The binary of the build that this test belongs to.
std::string eventpiped_path();
// Runs one command to its end.
Outcome eventpiped(Arguments arguments, const SpawnOptions& options = {});

struct DaemonStatus {
  struct Recording {
    std::string policy;
    int pid = 0;
    std::string instance;
    std::string state;
    std::string started;
    int64_t events = 0;
    int64_t lost = 0;
    std::vector<std::string> warnings;
  };
  struct Sink {
    std::string name;
    int64_t delivered = 0;
    int64_t dropped = 0;
  };

  std::vector<Recording> recordings;
  std::vector<Sink> sinks;
  std::vector<std::string> config_errors;
  std::string json;  // all of it, for the other keys

  // Pid 0 means any process, and an empty state any state.
  std::vector<Recording> find(std::string_view policy, std::string_view state = "", int pid = 0) const;
  const Sink& sink(std::string_view name) const;
};

struct DaemonOptions {
  std::string tmpdir;  // where it looks for sockets unless the policy says; by default a folder of its own
  Environment environment;
  Arguments arguments;  // added to `run`
  Arguments launcher;   // goes before the command line
  std::optional<User> user;
  std::function<void()> before_exec;
  bool start = true;
};

// `eventpiped run` on a policy file, in which ${TRACES} is traces(), ${TMPDIR} is tmpdir() and ${FOLDER} is
// folder(). If it is destroyed by a failed REQUIRE or an exception, it prints its log. An "internal error" in
// the log fails the test, at the next stop or start, or when it is destroyed.
class Daemon {
 public:
  explicit Daemon(std::string_view policy, DaemonOptions options = {});
  ~Daemon();

  const TempDir& folder() const { return folder_; }
  // Give this to a Target as its tmpdir, and the daemon finds it.
  const std::string& tmpdir() const { return options_.tmpdir; }
  std::string traces() const { return folder_ / "traces"; }
  std::string state_directory() const { return folder_ / "state"; }
  std::string policy_path() const { return folder_ / "config/policy.yaml"; }
  // The finished files of one policy, or of all.
  std::vector<std::string> files(std::string_view policy = "", std::string_view suffix = ".nettrace") const;

  // Starts it, or starts it again, and waits until it answers.
  void start();
  // The same without waiting, for a start that should fail.
  void spawn();
  // Returns the exit status.
  int stop(int signal = 15);
  Subprocess& process() { return *process_; }
  pid_t pid() const;
  std::string log() const { return process_->errors(); }

  // Saves by rename, as an editor does. The daemon notices by itself.
  void write_policy(std::string_view policy) const;
  // Writes the policy and runs `eventpiped reload`.
  Outcome reload(std::string_view policy) const;
  // Runs a command such as {"start", "deep-dive"} with this daemon's -c, state directory, user and
  // environment.
  Outcome command(Arguments arguments) const;
  DaemonStatus status() const;

  // These throw at the deadline, with the status and the log.
  DaemonStatus wait_for_status(const std::function<bool(const DaemonStatus&)>& condition) const;
  DaemonStatus::Recording wait_for(std::string_view policy, std::string_view state = "streaming",
                                   int pid = 0) const;
  DaemonStatus::Recording wait_for_events(std::string_view policy, int64_t at_least, int pid = 0) const;
  void wait_for_log(std::string_view text) const;

 private:
  Arguments command_line(Arguments arguments) const;
  SpawnOptions spawn_options() const;
  void fail_on_internal_error() noexcept;

  TempDir folder_;
  DaemonOptions options_;
  std::string binary_ = eventpiped_path();
  std::unique_ptr<Subprocess> process_;
  bool has_failed_test_ = false;  // for this process's log
};

}  // namespace ep::test
