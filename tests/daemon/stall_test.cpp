// A daemon that is stopped, as by SIGSTOP or a paused container.
#include "tests/daemon/helpers.hpp"

namespace ep::test {
namespace {

pid_t standby_of(const Daemon& daemon) {
  return std::stoi(read_text(fmt::format("/proc/{0}/task/{0}/children", daemon.pid())));
}

}  // namespace

TEST_CASE("an app exits while the daemon is stopped, and nothing is lost or taken for a flood", "[stall]") {
  const int runtime = GENERATE(8, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(numbers_policy("one", "stacks: true, max_rate: 2500")));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  REQUIRE(kill(daemon.pid(), SIGSTOP) == 0);
  target.command("emit count=3000 rate=1000 pad=200");  // several times what a socket holds
  CHECK(target.exit() == 0);
  REQUIRE(kill(daemon.pid(), SIGCONT) == 0);
  detached(daemon, "one");
  finish(daemon);
  CHECK(numbers_in(judge_policy(daemon, "one")) == first_numbers(3000));
  CHECK_CONTAINS(daemon.log(), "eventpiped stalled");
  CHECK_FALSE(contains(daemon.log(), "throttled"));
}

TEST_CASE("past what the standby can keep, the session ends, with a gap that names the stall", "[stall]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  REQUIRE(kill(daemon.pid(), SIGSTOP) == 0);
  target.command("background emit count=1000000000 rate=1000 pad=10000");
  target.wait_enabled(false);
  target.command("stop");
  REQUIRE(kill(daemon.pid(), SIGCONT) == 0);
  target.wait_enabled();
  CHECK_CONTAINS(warnings_of(daemon.wait_for("one")), "eventpiped stalled");
  CHECK(target.exit() == 0);
  finish(daemon);
  CHECK_CONTAINS(info_at(daemon.traces(), ""), "daemon_stalled");
  CHECK_FALSE(contains(daemon.log(), "abnormally"));
}

TEST_CASE("an app that is killed while the standby is stopped too leaves a gap", "[stall]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  const std::array both{daemon.pid(), standby_of(daemon)};
  for (const pid_t pid : both) REQUIRE(kill(pid, SIGSTOP) == 0);
  target.command("emit count=2000 rate=1000 pad=500");
  target.kill();
  for (const pid_t pid : both) REQUIRE(kill(pid, SIGCONT) == 0);
  detached(daemon, "one");
  finish(daemon);
  CHECK(count_numbers(judge_policy(daemon, "one")) < 2000);
  CHECK_CONTAINS(info_at(daemon.traces(), ""), "daemon_stalled");
}

TEST_CASE("a burst of the runtime's sampler ends while the daemon is stopped", "[stall]") {
  if (!require_runtime()) return;
  Daemon daemon(
      policy_file("  cpu: {cpu: {sampler: runtime, mode: wall, frequency: 600, budget: 100%}, rundown: "
                  "false, sinks: [disk]}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for_events("cpu", 1);
  const auto sockets = [&] {
    return occurrences(run_ok({"ls", "-l", fmt::format("/proc/{}/fd", target.pid())}), "socket:");
  };
  size_t between_bursts = sockets();
  // The daemon is stopped at random moments, until one falls in a burst.
  for (bool is_in_burst = false; !is_in_burst;) {
    REQUIRE(kill(daemon.pid(), SIGCONT) == 0);
    sleep_for(jittered(100 * millisecond));
    REQUIRE(kill(daemon.pid(), SIGSTOP) == 0);
    sleep_for(150 * millisecond);
    const size_t now = sockets();
    between_bursts = std::min(between_bursts, now);
    is_in_burst = now > between_bursts;
  }
  CHECK(wait_until([&] { return sockets() == between_bursts; }));
  REQUIRE(kill(daemon.pid(), SIGCONT) == 0);
  daemon.wait_for_log("eventpiped stalled");
  CHECK(target.exit() == 0);
  finish(daemon);
}

TEST_CASE("the standby ends with a daemon that is killed", "[stall]") {
  Daemon daemon(policy_file(""));
  const std::string state = fmt::format("/proc/{}/stat", standby_of(daemon));
  REQUIRE(kill(daemon.pid(), SIGKILL) == 0);
  CHECK(wait_until([&] {
    const auto line = read_file(state, 4096);
    return !line || contains(*line, ") Z ");
  }));
}

}  // namespace ep::test
