// Apps that are near a limit, short-lived, or starting and ending many threads.
#include <unistd.h>

#include "tests/daemon/helpers.hpp"

namespace ep::test {
namespace {

const std::string usual_policies =
    "  runtime: {presets: [gc, thread-pool, jit, counters], sinks: [disk]}\n"
    "  stacks: {presets: [contention, exceptions], stacks: true, sinks: [disk]}\n";

void wait_for_warning(const Daemon& daemon, std::string_view policy, std::string_view part,
                      bool present = true) {
  daemon.wait_for_status([&](const DaemonStatus& now) {
    const auto recordings = now.find(policy);
    return !recordings.empty() && contains(warnings_of(recordings.front()), part) == present;
  });
}

size_t open_sessions(const App& app) {
  size_t sessions = 0;
  const auto threads = list_directory(fmt::format("/proc/{}/task", app.pid()));
  for (const std::string& thread : *threads) {
    const auto name = read_file(fmt::format("/proc/{}/task/{}/comm", app.pid(), thread), 64);
    if (name && *name == ".NET EventPipe\n") ++sessions;
  }
  return sessions - 1;  // the runtime's diagnostic server has that name too
}

}  // namespace

TEST_CASE("near a limit, tracing is held back and shed, with a gap, and the app ends as usual", "[room]") {
  if (!require_runtime() || !require_root()) return;
  const std::string what = GENERATE("threads", "files");
  CAPTURE(what);
  const std::string limit_name = what == "threads" ? "60 threads (ulimit -u)" : "200 open files (ulimit -n)";
  Daemon daemon(policy_file(usual_policies + numbers_policy("one")), {.start = false});
  // The limit on threads counts all of a user's, so the user is one that nothing else has.
  const auto user = static_cast<uid_t>(40000 + getpid() % 20000);
  Target target({.tmpdir = daemon.tmpdir(),
                 .launcher = {"prlimit", what == "threads" ? "--nproc=60" : "--nofile=200"},
                 .user = User{user, user}});
  target.command(fmt::format("use-up what={} spare=4", what));
  daemon.start();
  wait_for_warning(daemon, "one", limit_name);
  CHECK(daemon.status().find("one", "waiting").size() == 1);
  CHECK(open_sessions(target) == 0);

  target.command("give-back");
  attached(daemon, target, "one");
  target.command("emit count=5");
  wait_for_warning(daemon, "runtime", "held back", false);
  daemon.wait_for("runtime");
  target.command(fmt::format("use-up what={} spare=2", what));
  target.wait_enabled(false);
  wait_for_warning(daemon, "one", "held back");

  target.command("give-back");
  attached(daemon, target, "one");
  target.command("emit count=5 start=5");
  CHECK(target.exit() == 0);
  finish(daemon);
  CHECK(numbers_in(judge_policy(daemon, "one")) == "0-9");
  CHECK_CONTAINS(info_at(daemon.files("one").front(), ""), "no_room");
}

TEST_CASE("counters stay off in a heap too small for them, and the app survives filling it", "[room]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(usual_policies));
  Target target({.tmpdir = daemon.tmpdir(), .environment = {{"DOTNET_GCHeapHardLimit", "0x2000000"}}});
  wait_for_warning(daemon, "runtime", "32MiB of managed heap");
  daemon.wait_for("runtime");
  target.command("fill-heap milliseconds=1500");
  CHECK(target.exit() == 0);
  finish(daemon);
  const Verdict verdict = judge_policy(daemon, "runtime");
  CHECK(verdict.count("System.Runtime") == 0);
  CHECK_FALSE(verdict.collections.empty());
}

TEST_CASE("counters are shed as the heap nears its limit, and come back; the GC's events stay", "[room]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(usual_policies));
  Target target({.tmpdir = daemon.tmpdir(), .environment = {{"DOTNET_GCHeapHardLimit", "0x10000000"}}});
  CHECK(daemon.wait_for("runtime").warnings.empty());
  target.command("hoard megabytes=210");
  wait_for_warning(daemon, "runtime", "256MiB of managed heap");
  CHECK(daemon.status().find("runtime", "streaming").size() == 1);
  target.command("give-back");
  wait_for_warning(daemon, "runtime", "held back", false);
  CHECK(target.exit() == 0);
  finish(daemon);
}

TEST_CASE("low-rate presets, method names and the watch for a crash share one session", "[room]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(usual_policies + "  more: {presets: [gc], sinks: [ring]}\n", "",
                            "  ring: {type: ring, directory: '${FOLDER}/dumps'}\n"
                            "triggers: {crash: {when: {exit: abnormal}, dump: ring}}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  for (const char* policy : {"runtime", "stacks", "more"}) daemon.wait_for(policy);
  CHECK(wait_until([&] { return open_sessions(target) == 2; }));
  target.command("gc");
  daemon.wait_for_events("more", 1);
  finish(daemon);
}

TEST_CASE("policies join and leave the shared session, and no collection is lost or doubled", "[churn]") {
  const int runtime = GENERATE(8, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  const std::string staying = "  stays: {presets: [gc], sinks: [disk]}\n";
  Daemon daemon(policy_file(staying));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  daemon.wait_for("stays");
  target.wait_for_commands();
  target.command("background gc count=100000 pause=5");
  daemon.wait_for_events("stays", 100);
  daemon.reload(policy_file(staying + "  visits: {presets: [gc, thread-pool], sinks: [disk]}\n"));
  daemon.wait_for_events("visits", 2000);
  daemon.reload(policy_file(staying));
  detached(daemon, "visits");
  daemon.wait_for_events("stays", daemon.wait_for("stays").events + 500);
  finish(daemon);
  const Verdict verdict = judge_policy(daemon, "stays");
  REQUIRE(verdict.collections.size() > 100);
  const int span = verdict.collections.back().number - verdict.collections.front().number + 1;
  CHECK(std::ssize(verdict.collections) == span);
  // The recording may begin and end in the middle of a collection.
  CHECK(verdict.count("Microsoft-Windows-DotNETRuntime", 1) - span <= 2);
}

TEST_CASE("a policy whose threads keep ending is held back, and the others go on", "[churn]") {
  const int runtime = GENERATE(8, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(numbers_policy("one", "buffer: 256MiB") +
                            "  gc: {presets: [gc], sinks: [disk]}\n"
                            "  pool: {presets: [thread-pool], sinks: [disk]}\n"));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  daemon.wait_for("pool");
  target.command("churn count=14000");
  target.wait_enabled(false);
  wait_for_warning(daemon, "one", "the runtime leaks");
  wait_for_warning(daemon, "pool", "the runtime leaks", runtime < 10);
  CHECK_FALSE(contains(warnings_of(daemon.wait_for("gc")), "held back"));
  CHECK(target.exit() == 0);
  finish(daemon);
  CHECK_CONTAINS(info_at(daemon.files("one").back(), ""), "no_room");
}

TEST_CASE("a process younger than min_age is left alone, unless it starts suspended", "[room]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("later", "min_age: 1h") + numbers_policy("soon", "min_age: 2s"),
                            "", listening));
  Target suspended({.environment = port_of(daemon), .arguments = {"emit count=3"}});
  daemon.wait_for_events("later", 3);
  Target plain({.tmpdir = daemon.tmpdir()});
  attached(daemon, plain, "soon");
  CHECK(daemon.status().find("later", "waiting", plain.pid()).size() == 1);
  finish(daemon);
}

TEST_CASE("a process that ends before min_age leaves no folder and one line of log", "[room]") {
  if (!require_runtime()) return;
  Daemon daemon(
      policy_file("  all: {presets: [gc, jit, counters], cpu: true, min_age: 1h, sinks: [disk]}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("all", "waiting");
  CHECK(open_sessions(target) == 0);
  CHECK(target.exit() == 0);
  daemon.wait_for_status([](const DaemonStatus& now) { return now.recordings.empty(); });
  finish(daemon);
  CHECK(occurrences(daemon.log(), "Target") == 1);
  CHECK(daemon.files().empty());
}

}  // namespace ep::test
