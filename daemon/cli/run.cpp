#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>

#include "base/log.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/locations.hpp"
#include "daemon/control/daemon.hpp"
#include "daemon/sources/eventpipe/standby.hpp"

namespace ep::cli {
namespace {

struct RunArguments {
  Locations locations;
  bool keep_going = false;
  std::string log_level = "info";
};

void prepare_process() {
  // A sink that is closed or over a size limit must fail its write, not end the daemon.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // Each session is a descriptor, and so is each sampled thread on each CPU.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // A runtime sends a block in many small writes, and each wakes this thread. Under the default scheduling
  // policy, each wake-up could preempt the app.
  if (const sched_param no_priority{}; sched_getscheduler(0) == SCHED_OTHER)
    sched_setscheduler(0, SCHED_BATCH, &no_priority);
#ifdef __GLIBC__
  // Batches are made on one thread and freed on others, which leaves each thread's own arena half empty.
  mallopt(M_ARENA_MAX, 1);
#endif
}

int run_daemon(const RunArguments& arguments) {
  using enum daemon::Daemon::Exit;
  prepare_process();
  const std::string& level = arguments.log_level;
  log::set_level(level == "debug"     ? log::Level::debug
                 : level == "info"    ? log::Level::info
                 : level == "warning" ? log::Level::warning
                                      : log::Level::error);
  daemon::standby::start();
  log::write_in_background();

  const Locations& locations = arguments.locations;
  // Never destroyed: tasks that are still waiting, and threads that are stuck, refer to it.
  static auto& the_daemon =
      *new daemon::Daemon({locations.policy_path(), locations.state_directory(),
                           !locations.fixed_state_directory().empty(), arguments.keep_going});
  daemon::Daemon::Exit exit = cannot_start;
  io::run(the_daemon.run(exit));
  daemon::standby::stop();
  log::flush();
  // A sink's thread is still running, and uses the statics that exit() would destroy.
  if (exit == stuck_sinks) std::_Exit(exit_success);
  return exit == clean ? exit_success : exit == bad_policy ? exit_usage : exit_failure;
}

}  // namespace

Command run_command() {
  const auto arguments = std::make_shared<RunArguments>();
  Command command{"run",
                  "Run the daemon, in the foreground",
                  {"eventpiped run -c policy.yaml", "eventpiped run -c /etc/eventpiped --keep-going"},
                  arguments->locations.options(),
                  [arguments] { return run_daemon(*arguments); }};
  command.options.push_back(
      {"--keep-going",
       "If the policy file is bad at the start, run the last good one or none, and still resume apps",
       &arguments->keep_going});
  command.options.push_back({"--log-level",
                             "The least that is logged. Default: info",
                             &arguments->log_level,
                             "LEVEL",
                             {"debug", "info", "warning", "error"}});
  return command;
}

}  // namespace ep::cli
