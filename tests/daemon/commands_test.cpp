// The command line, other than `record`.
#include <sys/stat.h>

#include "tests/daemon/helpers.hpp"

namespace ep::test {

TEST_CASE("help, version and bad usage", "[commands]") {
  const Outcome help = eventpiped({"--help"});
  CHECK(help.status == 0);
  for (const char* command :
       {"run", "check", "ps", "status", "reload", "start", "record", "info", "convert"}) {
    CHECK_CONTAINS(help.output, command);
    CHECK(eventpiped({command, "--help"}).status == 0);
  }
  CHECK_CONTAINS(help.output, "eventpiped record");
  CHECK_CONTAINS(eventpiped({"--version"}).output, "eventpiped ");
  for (const auto& line : std::vector<Arguments>{{}, {"rn"}, {"run", "--nope"}, {"start"}, {"record"}}) {
    const Outcome outcome = eventpiped(line);
    CAPTURE(line);
    CHECK(outcome.status == 2);
    CHECK(outcome.errors != "");
  }
}

TEST_CASE("check prints what would be sent, or fails with status 2", "[commands]") {
  const Daemon daemon(policy_file("  collections: {presets: [gc], sinks: [disk]}\n"), {.start = false});
  const Outcome good = daemon.command({"check"});
  CHECK(good.status == 0);
  CHECK_CONTAINS(good.output, "collections");
  CHECK_CONTAINS(good.output, "Microsoft-Windows-DotNETRuntime");
  CHECK(!exists(daemon.traces()));

  daemon.write_policy(policy_file(numbers_policy("one", "buffer: 32")));
  const Outcome bad = daemon.command({"check"});
  CHECK(bad.status == 2);
  CHECK_CONTAINS(bad.errors, "buffer");
  const Outcome missing = eventpiped({"check", "-c", daemon.folder() / "absent.yaml"});
  CHECK(missing.status == 2);
  CHECK_CONTAINS(missing.errors, "absent.yaml");
}

TEST_CASE("run refuses a bad file, unless it is to keep going", "[commands]") {
  if (!require_runtime()) return;
  const std::string bad = policy_file(numbers_policy("one", "stakcs: true"), "", listening);
  Daemon strict(bad, {.start = false});
  strict.spawn();
  CHECK(strict.process().wait() == 2);
  CHECK_CONTAINS(strict.log(), "stakcs");

  Daemon daemon(bad, {.arguments = {"--keep-going"}});
  CHECK(daemon.status().config_errors.size() == 1);
  Target suspended({.environment = port_of(daemon)});
  CHECK(daemon.status().recordings.empty());
  daemon.write_policy(policy_file(numbers_policy("one"), "", listening));
  attached(daemon, suspended, "one");

  // With a good file behind it, it runs that one.
  finish(daemon);
  daemon.write_policy("policies: [unclosed");
  daemon.start();
  attached(daemon, suspended, "one");
  CHECK(daemon.status().config_errors.size() == 1);
}

TEST_CASE("without a policy file the built-in default writes to ./traces", "[commands]") {
  if (!require_runtime()) return;
  if (exists("/etc/eventpiped") && !skip("/etc/eventpiped takes the place of the built-in default")) return;
  const TempDir folder;
  Target target;
  const SpawnOptions spawn{
      .environment = {{"TMPDIR", target.tmpdir()}, {"EVENTPIPED_STATE_DIRECTORY", folder / "state"}},
      .directory = folder.path()};
  Subprocess daemon({eventpiped_path(), "run"}, spawn);
  REQUIRE(wait_until(
      [&] { return occurrences(eventpiped({"status", "--json"}, spawn).output, "\"streaming\"") >= 4; }));
  target.command("gc count=2");
  target.command("throw");
  daemon.signal(SIGINT);
  REQUIRE(daemon.wait() == 0);
  const Verdict all = combined(judge_all(find_files(folder / "traces", ".nettrace")));
  CHECK(all.collections.size() == 2);
  CHECK(all.methods.contains("Target.Threads.Fail"));
}

TEST_CASE("ps lists processes without a daemon", "[commands]") {
  if (!require_runtime(3) || !require_runtime()) return;
  const Daemon daemon(policy_file(""), {.start = false});
  CHECK(daemon.command({"ps"}).status == 0);
  const Target modern({.tmpdir = daemon.tmpdir()});
  const Target old({.runtime = 3, .tmpdir = daemon.tmpdir()});
  const std::string json = daemon.command({"ps", "--json"}).output;
  for (const auto& text : {daemon.command({"ps"}).output, json_at(json, "")}) {
    for (const auto& part :
         Arguments{std::to_string(modern.pid()), std::to_string(old.pid()), "Target", "10.0."}) {
      CHECK_CONTAINS(text, part);
    }
  }
}

TEST_CASE("status tells people and scripts the same", "[commands]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("orders")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "orders");
  target.command("emit count=777");
  const auto status =
      daemon.wait_for_status([](const DaemonStatus& now) { return now.sink("disk").delivered >= 777; });
  CHECK(status.recordings.at(0).events == status.sink("disk").delivered);
  CHECK(status.recordings.at(0).lost == 0);
  CHECK(status.recordings.at(0).instance.size() == 36);
  CHECK(status.sink("disk").dropped == 0);
  const std::string text = daemon.command({"status"}).output;
  for (const auto& part : Arguments{"orders", "streaming", "disk", std::to_string(target.pid())})
    CHECK_CONTAINS(text, part);
}

TEST_CASE("the control socket is private, and belongs to one daemon", "[commands]") {
  Daemon daemon(policy_file(""), {.start = false});
  for (const auto& line : std::vector<Arguments>{{"status"}, {"reload"}, {"start", "x"}}) {
    const Outcome nobody = daemon.command(line);
    CHECK(nobody.status == 1);
    CHECK_CONTAINS(nobody.errors, daemon.state_directory());
  }
  daemon.start();
  CHECK(run_ok({"find", daemon.state_directory(), "-type", "s", "-printf", "%m"}) == "600");
  const Outcome second = daemon.command({"run"});
  CHECK(second.status == 1);
  CHECK_CONTAINS(second.errors, "already");
  CHECK(daemon.command({"status"}).status == 0);
}

TEST_CASE("status finds the state directory in a file that is otherwise invalid", "[commands]") {
  Daemon daemon(policy_file(""));
  daemon.write_policy(fmt::format("state_directory: {}\npolices: {{}}\n", daemon.state_directory()));
  CHECK(eventpiped({"status", "-c", daemon.policy_path()}).status == 0);
}

}  // namespace ep::test
