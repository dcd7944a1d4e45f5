// Triggers and rings in the daemon, on real processes, with TraceEvent as the judge of each dump.
#include <algorithm>
#include <list>
#include <nlohmann/json.hpp>

#include "tests/catch.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/judge.hpp"
#include "tests/support/target.hpp"

namespace ep::test {
namespace {

constexpr const char* runtime_events = "Microsoft-Windows-DotNETRuntime";

// Both policies carry the runtime's events, and only one of them feeds the ring.
std::string with_triggers(const std::string& triggers) {
  return R"(
policies:
  recent: {presets: [gc, contention, exceptions], providers: [{name: Test-Numbers}], stacks: true, sinks: [ring]}
  beside: {presets: [gc, contention, exceptions], sinks: []}
  deep: {start: trigger, duration: 1h, presets: [gc], sinks: [disk]}
sinks:
  ring: {type: ring, directory: "${FOLDER}/dumps"}
  disk: {type: file, directory: "${TRACES}"}
triggers:
  )" + triggers;
}

void wait_attached(const Daemon& daemon, Target& target) {
  daemon.wait_for("recent", "streaming", target.pid());
  daemon.wait_for("beside", "streaming", target.pid());
  target.wait_enabled();
}

std::vector<std::string> dumps_of(const Daemon& daemon) {
  return find_files(daemon.folder() / "dumps", ".nettrace");
}

std::string first_dump(const Daemon& daemon) {
  REQUIRE(wait_until([&] { return !dumps_of(daemon).empty(); }));
  return dumps_of(daemon).front();
}

nlohmann::json trigger_status(const Daemon& daemon) {
  return nlohmann::json::parse(daemon.status().json).at("triggers").at(0);
}

void wait_suppressed(const Daemon& daemon, int count) {
  REQUIRE(wait_until([&] { return trigger_status(daemon).at("suppressed") >= count; }));
}

std::string reason_in(const Verdict& verdict) {
  for (const Verdict::Event& event : verdict.listed) {
    if (event.provider == "EventPiped" && event.name == "Dump") return event.fields.at("Reason");
  }
  return "";
}

}  // namespace

TEST_CASE("an app killed with SIGKILL leaves a dump with names, and one that exits leaves none", "[crash]") {
  const int runtime = GENERATE(6, 10);
  if (!require_runtime(runtime)) return;
  const Daemon daemon(with_triggers("crash: {when: {exit: abnormal}, dump: ring}"));
  Target clean({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  Target victim({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  wait_attached(daemon, clean);
  wait_attached(daemon, victim);
  CHECK(clean.exit() == 0);
  victim.command("emit count=1000");
  daemon.wait_for_events("recent", 1000, victim.pid());
  victim.command("sleep ms=500");
  const int pid = victim.pid();
  victim.kill();

  const Verdict verdict = judge(first_dump(daemon), {.list_events = true});
  CHECK(verdict.pid == pid);
  CHECK(numbers_in(verdict) == "0-999");
  CHECK(verdict.methods.contains("Target.Numbers.Early"));
  CHECK(contains(reason_in(verdict), "last 100 ms"));
  CHECK(dumps_of(daemon).size() == 1);
  CHECK(trigger_status(daemon).at("fired") == 1);
}

TEST_CASE("a crash loop is held to max_per_hour, across a reload", "[crash]") {
  if (!require_runtime()) return;
  const std::string file = with_triggers("crash: {when: {exit: abnormal}, dump: ring, max_per_hour: 1}");
  const Daemon daemon(file);
  for (int crash = 0; crash < 3; ++crash) {
    if (crash == 2) REQUIRE(daemon.reload(file + "\nlabels: {changed: yes}").status == 0);
    Target target({.tmpdir = daemon.tmpdir(), .environment = {{"DOTNET_DbgEnableMiniDump", "0"}}});
    wait_attached(daemon, target);
    target.command("emit count=10");
    daemon.wait_for_events("recent", 10, target.pid());
    target.send("crash");
    target.process().wait();
  }
  wait_suppressed(daemon, 2);
  CHECK(wait_until([&] { return dumps_of(daemon).size() == 1; }));
  CHECK(trigger_status(daemon).at("fired") == 1);
}

TEST_CASE("a real incident fires once, and the dump holds it and the time before", "[incidents]") {
  if (!require_runtime()) return;
  const auto [when, command, event_id, reason] = GENERATE(table<std::string, std::string, int, std::string>({
      {"{metric: dotnet.monitor.lock_wait.duration, above: 50ms}", "convoy threads=4 rounds=2 hold=100", 91,
       "lock_wait"},
      {"{exception: '*.TimeoutException'}", "throw type=System.TimeoutException", 80,
       "TimeoutException was thrown"},
      {"{metric: dotnet.gc.pause.duration, above: 100ms}", "slow-suspend ms=400", 3, "gc.pause.duration was"},
      {"{event: {provider: Test-Numbers, name: Extra, fields: {number: 100}}}", "emit start=100 id=2", -1,
       "Extra"},
  }));
  INFO(when);
  const Daemon daemon(with_triggers("incident: {dump: ring, start: deep, when: " + when + "}"));
  Target target({.tmpdir = daemon.tmpdir()});
  wait_attached(daemon, target);
  target.command("emit count=100");
  target.command("throw");
  daemon.wait_for_events("recent", 101);
  CHECK(trigger_status(daemon).at("fired") == 0);
  target.command(command);

  const Verdict verdict = judge(first_dump(daemon), {.list_events = true});
  CHECK(numbers_in(verdict).starts_with(event_id < 0 ? "0-" : "0-99"));
  CHECK(contains(reason_in(verdict), reason));
  if (event_id < 0) {
    CHECK(verdict.count("Test-Numbers", 2) == 1);
  } else {
    CHECK(verdict.count(runtime_events, event_id) >= (event_id == 80 ? 2 : 1));
  }
  daemon.wait_for("deep", "streaming", target.pid());
  const nlohmann::json status = trigger_status(daemon);
  CHECK(status.at("fired") == 1);
  CHECK(status.at("last").at("files") == dumps_of(daemon));
  if (event_id == 80) CHECK(status.at("suppressed") == 0);
}

TEST_CASE("a request past a threshold on ASP.NET Core's own meter fires", "[incidents]") {
  if (!require_runtime()) return;
  const Daemon daemon(R"(
policies:
  web: {meters: [Microsoft.AspNetCore.Hosting], interval: 200ms, sinks: [ring]}
sinks:
  ring: {type: ring, directory: "${FOLDER}/dumps"}
triggers:
  any: {when: {metric: http.server.request.duration, above: 1us, labels: {http.route: "/products/*"}}, dump: ring}
  never: {when: {metric: http.server.request.duration, above: 1h}, dump: ring}
)");
  Shop shop({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("web");
  CHECK(shop.get("/products/1").status == 200);
  CHECK(contains(reason_in(judge(first_dump(daemon), {.list_events = true})),
                 "any: http.server.request.duration was"));
  CHECK(nlohmann::json::parse(daemon.status().json).at("triggers").at(1).at("fired") == 0);
}

TEST_CASE("`after` takes in the aftermath, and the cooldown survives a reload", "[commands]") {
  if (!require_runtime()) return;
  Daemon daemon(with_triggers("thrown: {when: {exception: '*'}, dump: ring, after: 1h}"));
  Target target({.tmpdir = daemon.tmpdir()});
  wait_attached(daemon, target);
  target.command("throw");
  REQUIRE(wait_until([&] { return trigger_status(daemon).at("fired") == 1; }));
  REQUIRE(daemon.reload(with_triggers("thrown: {when: {exception: 'System.*'}, dump: ring}")).status == 0);
  target.command("emit count=50");
  target.command("throw count=2");
  wait_suppressed(daemon, 2);
  daemon.wait_for_events("recent", 53);
  CHECK(trigger_status(daemon).at("fired") == 1);
  CHECK(dumps_of(daemon).empty());
  CHECK(contains(daemon.command({"status"}).output, "InvalidOperationException was thrown"));

  CHECK(daemon.stop() == 0);
  REQUIRE(dumps_of(daemon).size() == 1);
  CHECK(numbers_in(judge(dumps_of(daemon).front())) == "0-49");
}

TEST_CASE("fire does by hand what the trigger would", "[commands]") {
  if (!require_runtime()) return;
  const Daemon daemon(with_triggers("thrown: {when: {exception: '*'}, dump: ring, start: deep}"));
  CHECK(daemon.command({"fire", "thrown"}).status == 1);
  Target target({.tmpdir = daemon.tmpdir()});
  wait_attached(daemon, target);
  target.command("emit count=10");
  daemon.wait_for_events("recent", 10);
  const Outcome fired = daemon.command({"fire", "thrown"});
  CHECK(fired.status == 0);
  REQUIRE(dumps_of(daemon).size() == 1);
  CHECK(contains(fired.output, dumps_of(daemon).front()));
  daemon.wait_for("deep");
  CHECK(nlohmann::json::parse(daemon.status().json).at("sinks").at(1).at("spans").at(0).at("events") >= 10);
  CHECK(contains(daemon.command({"fire", "missing"}).errors, "missing"));
}

TEST_CASE("ten dumps in a row lose nothing in a file sink beside the ring", "[commands]") {
  if (!require_runtime()) return;
  Daemon daemon(R"(
policies:
  numbers: {providers: [{name: Test-Numbers}], sinks: [ring, disk]}
sinks:
  ring: {type: ring, directory: "${FOLDER}/dumps", keep: {size: 256KiB}}
  disk: {type: file, directory: "${TRACES}"}
triggers:
  needle: {when: {event: {name: Numbered, fields: {number: -1}}}, dump: ring}
)");
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("numbers");
  target.wait_enabled();
  target.send("emit count=60000 rate=30000");
  daemon.wait_for_events("numbers", 1);
  for (int dump = 0; dump < 10; ++dump) {
    CHECK(daemon.command({"dump"}).status == 0);
    sleep_for(100 * millisecond);
  }
  target.answer();
  CHECK(daemon.stop() == 0);
  CHECK(numbers_in(combined(judge_all(daemon.files()))) == "0-59999");
  const std::vector<Verdict> dumps = judge_all(dumps_of(daemon));
  CHECK(dumps.size() == 10);
  for (const Verdict& dump : dumps) CHECK(dump.numbers.size() == 1);
}

TEST_CASE("a stop writes every dump that was waiting for its aftermath", "[commands]") {
  if (!require_runtime()) return;
  constexpr int apps = 9;  // more than a ring keeps of those that have ended
  Daemon daemon(
      with_triggers("thrown: {when: {exception: System.InvalidOperationException}, after: 50s, max_per_hour: "
                    "20, dump: ring}"));
  std::list<Target> targets;
  for (int app = 0; app < apps; ++app) targets.emplace_back(AppOptions{.tmpdir = daemon.tmpdir()});
  for (Target& target : targets) {
    wait_attached(daemon, target);
    target.command("throw");
  }
  REQUIRE(wait_until([&] { return trigger_status(daemon).at("fired") == apps; }));
  CHECK(daemon.stop() == 0);
  CHECK(dumps_of(daemon).size() == apps);
}

}  // namespace ep::test
