// Not harming the app.
#include "tests/daemon/helpers.hpp"
#include "tests/daemon/peers.hpp"

namespace ep::test {

TEST_CASE("a suspended app and its children are resumed when no policy matches or the sink is broken",
          "[harm]") {
  const int runtime = GENERATE(6, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  const std::string broken = fmt::format(
      "  wire: {{type: socket, address: 'unix://${{FOLDER}}/nobody.sock'}}\n  bad: {{type: file, directory: "
      "/dev/null/x}}\n{}",
      listening);
  for (const auto& policy :
       {numbers_policy("one", "match: {name: Other}"), numbers_policy("one", "stacks: true", "wire, bad")}) {
    Daemon daemon(policy_file(policy, "", broken));
    Target target({.runtime = runtime, .environment = port_of(daemon)});
    target.command("emit count=10");
    CHECK(std::stoi(target.command("child")) > 0);
    CHECK(target.exit() == 0);
    CHECK(daemon.stop() == 0);
  }
}

TEST_CASE("a suspended app that refuses the session is resumed, and traced once it has room", "[harm]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one"), "", listening), {.start = false});
  Target target({.environment = port_of(daemon), .wait_ready = false});
  REQUIRE(wait_until([&] { return static_cast<bool>(connect_unix(target.socket_path())); }));
  auto other_tools = use_up_sessions(target.socket_path());
  daemon.start();
  REQUIRE(target.ready());
  CHECK_CONTAINS(warnings_of(daemon.wait_for("one", "failed")), "64");
  other_tools.clear();
  target.command("emit");  // the runtime frees a session when a write to it fails
  attached(daemon, target, "one");
}

TEST_CASE("reloads while an app is suspended do not crash it", "[harm]") {
  const int runtime = GENERATE(6, 8, 9, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  // The app waits for a second daemon, so the first one's sessions come and go in a suspended runtime.
  Daemon resumer(policy_file("", "", listening), {.start = false});
  Daemon daemon(policy_file(numbers_policy("one", "stacks: true")));
  Target target(
      {.runtime = runtime, .tmpdir = daemon.tmpdir(), .environment = port_of(resumer), .wait_ready = false});
  daemon.wait_for("one");
  REQUIRE(daemon.reload(policy_file("")).status == 0);
  daemon.wait_for_status([](const DaemonStatus& now) { return now.find("one").empty(); });
  // A runtime is sent one command at a time, so a stop for "one" would reach it before "two" streams.
  REQUIRE(daemon.reload(policy_file(numbers_policy("two"))).status == 0);
  daemon.wait_for("two");
  resumer.start();
  REQUIRE(target.ready());
  target.command("emit count=10");
  CHECK(target.exit() == 0);
  finish(daemon);
  CHECK(numbers_in(judge_policy(daemon, "two")) == first_numbers(10));
}

TEST_CASE("a listener whose socket is deleted comes back, and resumes the app that waits for it", "[harm]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file("", "", listening));
  REQUIRE(std::remove((daemon.folder() / "port.sock").c_str()) == 0);
  Target target({.environment = port_of(daemon)});
  CHECK(target.exit() == 0);
}

TEST_CASE("an app that ends while the daemon is stopping leaves whole files", "[harm]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("emit count=10");
  daemon.wait_for_events("one", 10);
  target.signal(SIGSTOP);  // so that the daemon has to wait for it
  REQUIRE(::kill(daemon.pid(), SIGTERM) == 0);
  daemon.wait_for_log("stopping");
  target.kill();
  finish(daemon);
  CHECK(numbers_in(judge_policy(daemon, "one")) == first_numbers(10));
}

TEST_CASE("a stop with a large rundown ends although the sink accepts nothing", "[harm]") {
  if (!require_runtime()) return;
  const FileDescriptor deaf = listen_tcp();
  const std::string wire =
      fmt::format("  wire: {{type: socket, address: 'tcp://127.0.0.1:{}', queue: 1MiB}}\n", local_port(deaf));
  Daemon daemon(
      policy_file(numbers_policy("one", "stacks: true, rundown: true, buffer: 256MiB", "wire"), "", wire));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("dynamic count=999");
  target.command("emit count=20000 pad=1000");
  daemon.wait_for_status([](const DaemonStatus& now) { return now.sink("wire").dropped > 0; });

  SECTION("by reload") {
    REQUIRE(daemon.reload(policy_file("", "", wire)).status == 0);
    target.wait_enabled(false);
    detached(daemon, "one");
  }
  SECTION("by the app's exit") {
    CHECK(target.exit() == 0);
  }
  CHECK(daemon.stop() == 0);
  CHECK(target.exit() == 0);
}

TEST_CASE("a target that stops answering holds up no other, and is the same one when it comes back",
          "[harm]") {
  if (!require_runtime()) return;
  const std::string base = numbers_policy("steady") + numbers_policy("once", "duration: 1s");
  Daemon daemon(policy_file(base));
  Target frozen({.tmpdir = daemon.tmpdir()});
  const auto before = attached(daemon, frozen, "steady");
  daemon.wait_for("once", "done");
  frozen.command("emit count=5");
  frozen.signal(SIGSTOP);

  REQUIRE(daemon.reload(policy_file(base + numbers_policy("added"))).status == 0);
  Target healthy({.tmpdir = daemon.tmpdir()});
  attached(daemon, healthy, "added");
  daemon.wait_for("added", "failed", frozen.pid());

  frozen.signal(SIGCONT);
  CHECK(attached(daemon, frozen, "added").instance == before.instance);
  CHECK(daemon.wait_for("steady", "streaming", frozen.pid()).started == before.started);
  CHECK(daemon.status().find("once", "done", frozen.pid()).size() == 1);
  frozen.command("emit count=5 start=5");
  finish(daemon);
  CHECK(numbers_in(judge_policy(daemon, "steady")) == "0-9");
}

TEST_CASE("the daemon ends at a deadline while a target is frozen", "[harm]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one", "stacks: true, rundown: true")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("emit count=5");
  daemon.wait_for_events("one", 5);
  target.signal(SIGSTOP);
  finish(daemon);
  target.signal(SIGCONT);
  CHECK(target.exit() == 0);
  CHECK(numbers_in(judge_policy(daemon, "one")) == "0-4");
}

TEST_CASE("two hundred sessions under load leave the app and the daemon as they were", "[cycles]") {
  if (!require_runtime()) return;
  constexpr int sessions_per_round = 10;
  Daemon daemon(policy_file(""));
  Target target({.tmpdir = daemon.tmpdir()});
  target.command("background emit count=100000000 rate=1000");
  std::string policies;
  for (int i = 0; i < sessions_per_round; ++i)
    policies += numbers_policy(fmt::format("p{}", i), i == 0 ? "stacks: true" : "");
  const auto cycle = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      REQUIRE(daemon.reload(policy_file(policies)).status == 0);
      daemon.wait_for_status([](const DaemonStatus& now) {
        return occurrences(now.json, "\"streaming\"") == sessions_per_round;
      });
      REQUIRE(daemon.reload(policy_file("")).status == 0);
      target.wait_enabled(false);
    }
  };
  cycle(4);
  const int64_t threads = process_figure(target.pid(), "Threads");
  const int64_t memory = process_figure(target.pid(), "VmRSS");
  const size_t descriptors = open_descriptors(target.pid());
  const size_t own_descriptors = open_descriptors(daemon.pid());
  cycle(16);
  CHECK(wait_until([&] { return process_figure(target.pid(), "Threads") <= threads + 2; }));
  CHECK(wait_until([&] { return open_descriptors(target.pid()) <= descriptors + 2; }));
  CHECK(wait_until([&] { return open_descriptors(daemon.pid()) <= own_descriptors + 2; }));
  CHECK(process_figure(target.pid(), "VmRSS") - memory < int64_t{16} * 1024);
  CHECK(target.exit() == 0);
  finish(daemon);
}

TEST_CASE("an app that keeps dying just after attach is left alone, with a warning", "[harm]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  const auto refused = [](const DaemonStatus& now) { return contains(now.json, "left alone"); };
  for (int life = 0;; ++life) {
    REQUIRE(life < 10);
    Target target({.tmpdir = daemon.tmpdir()});
    const auto status = daemon.wait_for_status([&](const DaemonStatus& now) {
      return refused(now) || !now.find("one", "streaming", target.pid()).empty();
    });
    if (refused(status)) {
      CHECK(life > 1);
      CHECK(target.command("enabled") == "false");
      break;
    }
    target.kill();
    detached(daemon, "one");
  }
  CHECK_CONTAINS(daemon.log(), "left alone");
}

TEST_CASE("the next start clears the sessions that a killed daemon left in the app", "[harm]") {
  const int runtime = GENERATE(3, 8, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  // With all its output read, the session has nothing to write, so the runtime cannot notice that its reader
  // died.
  target.command("emit");
  daemon.wait_for_events("one", 1);
  daemon.stop(SIGKILL);
  REQUIRE(target.command("enabled") == "true");

  daemon.write_policy(policy_file("  other: {providers: [{name: Test-Fields}], sinks: [disk]}\n"));
  daemon.start();
  target.wait_enabled(false);
}

TEST_CASE("a crash is a crash even while a child holds the session's socket", "[harm]") {
  if (!require_runtime(3)) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  Target target({.runtime = 3, .tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("emit count=10");
  target.command("spawn");
  daemon.wait_for_events("one", 10);
  REQUIRE(kill(target.pid(), SIGKILL) == 0);
  daemon.wait_for_log("has ended");
  CHECK_CONTAINS(daemon.log(), "has ended abnormally");
}

}  // namespace ep::test
