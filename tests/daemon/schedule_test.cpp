// When a policy runs: start, duration, every, revision and max_rate.
#include "tests/daemon/helpers.hpp"

namespace ep::test {

TEST_CASE("a timed run happens once per process, until the policy itself changes", "[schedule]") {
  if (!require_runtime()) return;
  const std::string timed = numbers_policy("timed", "duration: 1s, revision: 1");
  Daemon daemon(policy_file(timed));
  Target target({.tmpdir = daemon.tmpdir(), .arguments = {"background emit count=100000000 rate=200"}});
  const auto runs_reach = [&](size_t runs) {
    return wait_until([&] { return daemon.files("timed").size() == runs; });
  };
  // A policy that starts with the same reload or restart shows when "timed" would have started too.
  const auto still_done = [&](const char* witness) {
    daemon.wait_for_events(witness, 10);
    return daemon.status().find("timed", "done").size() == 1 && daemon.files("timed").size() == 1;
  };
  daemon.wait_for("timed", "done");
  REQUIRE(runs_reach(1));

  REQUIRE(daemon.reload(policy_file(timed + numbers_policy("a"))).status == 0);
  CHECK(still_done("a"));
  REQUIRE(daemon.reload(policy_file(timed + numbers_policy("b"), "rotate: {age: 1h}")).status == 0);
  CHECK(still_done("b"));
  finish(daemon);
  daemon.start();
  CHECK(still_done("b"));

  REQUIRE(daemon.reload(policy_file(numbers_policy("timed", "duration: 1s, revision: 2"))).status == 0);
  REQUIRE(runs_reach(2));
  const Target newcomer({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("timed", "done", newcomer.pid());
}

TEST_CASE("a timed run that a killed daemon cut short counts as done", "[schedule]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("timed", "duration: 1h")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "timed");
  target.command("emit");
  daemon.wait_for_events("timed", 1);
  daemon.stop(SIGKILL);
  daemon.start();
  daemon.wait_for("timed", "done");
}

TEST_CASE("`every` repeats a timed run, and waits in between", "[schedule]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("periodic", "duration: 1s, every: 2s")));
  Target target({.tmpdir = daemon.tmpdir(), .arguments = {"background emit count=100000000 rate=200"}});
  REQUIRE(wait_until([&] { return !daemon.files().empty(); }));
  daemon.wait_for("periodic", "waiting");
  REQUIRE(wait_until([&] { return daemon.files().size() >= 2; }));
  finish(daemon);
  CHECK(judge_policy(daemon, "periodic").numbers.size() >= 2);
}

TEST_CASE("`start: reload` takes only the processes that run when a reload brings it", "[schedule]") {
  if (!require_runtime()) return;
  const std::string base = numbers_policy("witness") + numbers_policy("forgotten", "start: reload");
  const TempDir sockets;
  Target early({.tmpdir = sockets.path()});
  Daemon daemon(policy_file(base), {.tmpdir = sockets.path()});
  attached(daemon, early, "witness");

  REQUIRE(daemon.reload(policy_file(base + numbers_policy("deep", "start: reload"))).status == 0);
  attached(daemon, early, "deep");
  Target late({.tmpdir = sockets.path()});
  attached(daemon, late, "witness");
  late.command("emit");
  daemon.wait_for_events("witness", 1, late.pid());
  CHECK(daemon.status().find("deep", "streaming").size() == 1);
  CHECK(daemon.status().find("forgotten", "streaming").empty());

  finish(daemon);
  daemon.start();
  attached(daemon, early, "witness");
  early.command("emit");
  daemon.wait_for_events("witness", 1, early.pid());
  CHECK(daemon.status().find("deep", "streaming").empty());
}

TEST_CASE("`start` runs a policy, and with --wait prints its whole files", "[schedule]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("witness") +
                            numbers_policy("dive", "start: trigger, duration: 1s, stacks: true")));
  CHECK(daemon.command({"start", "dive"}).status == 1);  // there is no process yet
  Target target({.tmpdir = daemon.tmpdir(), .arguments = {"background emit count=100000000 rate=200"}});
  daemon.wait_for_events("witness", 10);
  CHECK(daemon.status().find("dive", "streaming").empty());

  const Outcome waited = daemon.command({"start", "dive", "--wait"});
  CHECK(waited.status == 0);
  REQUIRE(daemon.files("dive").size() == 1);
  CHECK(lines_of(waited.output) == daemon.files("dive"));
  CHECK(judge_policy(daemon, "dive").methods.contains("Target.Numbers.Early"));

  CHECK(daemon.command({"start", "dive"}).status == 0);
  CHECK(wait_until([&] { return daemon.files("dive").size() == 2; }));
  const Outcome unknown = daemon.command({"start", "divee"});
  CHECK(unknown.status != 0);
  CHECK_CONTAINS(unknown.errors, "divee");
}

TEST_CASE("max_rate stops a flood, records the gap and comes back, sparing other policies", "[schedule]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("capped", "max_rate: 500") + numbers_policy("free")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "capped");
  attached(daemon, target, "free");
  target.command("background emit count=100000000 rate=10000");
  daemon.wait_for("capped", "throttled");
  target.command("stop");
  const int64_t written = std::stoll(target.command("join"));
  CHECK_CONTAINS(daemon.log(), "max_rate");

  daemon.wait_for("capped", "streaming");
  target.command("emit start=900000000");
  finish(daemon);
  const Verdict capped = judge_policy(daemon, "capped", {.list_events = true});
  CHECK(capped.numbers.back().last == 900000000);
  CHECK(std::ranges::any_of(capped.listed, [](const auto& event) {
    return event.provider == "EventPiped" && contains(event.name, "Gap");
  }));
  CHECK(numbers_in(judge_policy(daemon, "free")) == first_numbers(written) + " 900000000-900000000");
}

TEST_CASE("a file tells of throttling while it lasts", "[schedule]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("capped", "max_rate: 500")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "capped");
  target.command("background emit count=100000000 rate=10000");
  // Otherwise a gap is written only as the session reopens, and the new events follow it.
  CHECK(wait_until([&] {
    const auto lines = lines_of(eventpiped({"convert", daemon.traces(), "--to", "jsonl"}).output);
    return !lines.empty() && contains(lines.back(), "throttled");
  }));
}

TEST_CASE("a policy neither gets nor pays for what another asks of DiagnosticSource", "[schedule]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(R"(
  quiet: {presets: [activities], max_rate: 200, sinks: [disk]}
  busy:
    providers: [{name: Microsoft-Diagnostics-DiagnosticSource, keywords: 0x2, arguments: {FilterAndPayloadSpecs: Test.Listener/Order}}]
    sinks: [disk]
)"));
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("quiet");
  REQUIRE(wait_until([&] {
    target.command("diagnostic count=500");
    return daemon.wait_for("busy").events >= 1000;
  }));
  finish(daemon);
  CHECK(!contains(daemon.log(), "max_rate"));
  const Outcome lines = eventpiped({"convert", daemon.traces(), "--to", "jsonl"});
  for (const JsonLine& line : parse_lines(lines.output, "Microsoft-Diagnostics-DiagnosticSource"))
    REQUIRE((line.policy == "busy" || !line.fields.contains("SourceName")));
}

TEST_CASE("the rundown at an app's exit is no flood", "[schedule]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one", "rundown: true, max_rate: 50")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  CHECK(target.exit() == 0);
  detached(daemon, "one");
  finish(daemon);
  CHECK(std::stoi(info_at(daemon.traces(), "/events")) > 50);
  CHECK(info_at(daemon.traces(), "/gaps") == "[]");
}

}  // namespace ep::test
