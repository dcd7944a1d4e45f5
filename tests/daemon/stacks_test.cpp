// Thread snapshots, and the `stacks` command.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "tests/daemon/helpers.hpp"

namespace ep::test {
namespace {

const std::string locks_policy = "  locks: {presets: [contention], sinks: [disk]}\n";
const std::string ring_deadlock = "certain: Target.Hangs.PassOn Target.Hangs.PassOn Target.Hangs.PassOn\n";

nlohmann::json stacks_of(const Daemon& daemon) {
  const Outcome outcome = daemon.command({"stacks", "--json"});
  INFO(outcome.errors);
  REQUIRE(outcome.status == 0);
  return nlohmann::json::parse(outcome.output);
}

// A line for each deadlock, with its methods in order of name.
std::string deadlocks_in(const nlohmann::json& stacks) {
  std::string lines;
  for (const auto& deadlock : stacks.at("deadlocks")) {
    std::vector<std::string> methods;
    for (const auto& waiter : deadlock.at("waits")) methods.push_back(waiter.at("method"));
    std::ranges::sort(methods);
    CHECK(deadlock.at("threads").size() == methods.size());
    lines += fmt::format("{}: {}\n", deadlock.at("confidence").get<std::string>(), join(methods, " "));
  }
  return lines;
}

nlohmann::json group_in(const nlohmann::json& stacks, const std::string& method) {
  for (const auto& group : stacks.at("threads")) {
    const std::vector<std::string> stack = group.at("stack");
    if (std::ranges::count(stack, method) > 0) return group;
  }
  throw std::runtime_error(fmt::format("no thread is in {}: {}", method, stacks.dump(2)));
}

}  // namespace

TEST_CASE("stacks tells deadlocks from a slow lock, with and without a daemon", "[stacks]") {
  const int runtime = GENERATE(8, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(locks_policy), {.start = false});
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  target.command("sleepers count=3 name=nap\x1b[2J");
  target.command("deadlock");

  const Outcome alone = daemon.command({"stacks", "-p", std::to_string(target.pid())});
  INFO(said(alone));
  REQUIRE(alone.status == 0);
  CHECK(alone.errors.empty());
  CHECK(lines_of(alone.output).at(2).starts_with("Likely deadlock: 2 threads"));
  CHECK(occurrences(alone.output, "Target.Threads.SleepForEver") == 1);
  CHECK(contains(alone.output, "3 threads waiting: "));
  CHECK(alone.output.rfind("Target.Hangs.") < alone.output.find("Target.Threads.SleepForEver"));
  CHECK(contains(alone.output, "[2J-0)"));
  CHECK(!contains(alone.output, "\x1b"));

  daemon.start();
  daemon.wait_for("locks");
  target.wait_for_commands();
  target.command("deadlock-ring count=3");
  target.command("slow-lock");
  target.command("background convoy threads=3 rounds=100000 hold=20");
  const nlohmann::json stacks = stacks_of(daemon);
  INFO(stacks.dump(2));
  CHECK(
      deadlocks_in(stacks).starts_with(ring_deadlock + "likely: Target.Hangs.GoNorth Target.Hangs.GoSouth"));
  CHECK(stacks.at("deadlocks").size() == 2);
  CHECK(!contains(deadlocks_in(stacks), "Hangs.Read"));
  CHECK(stacks.at("threads").at(0).at("ids").size() == 3);
  CHECK(stacks.at("threads").at(0).at("state") == "blocked");
  const nlohmann::json keeper = group_in(stacks, "Target.Hangs.Keep");
  CHECK(keeper.at("name") == "keeper");
  CHECK(keeper.at("state") == "waiting");
  CHECK(group_in(stacks, "Target.Hangs.Read").at("lock_owners") == keeper.at("ids"));
  CHECK(contains(daemon.log(), "policy stacks command on Target"));
  finish(daemon);
}

TEST_CASE("a snapshot runs at attach, on request, by trigger and by reload", "[stacks]") {
  if (!require_runtime()) return;
  const std::string policies =
      "  thrown: {presets: [exceptions], sinks: []}\n"
      "  once: {snapshot: threads, sinks: [disk]}\n"
      "  asked: {snapshot: threads, start: trigger, sinks: [disk]}\n";
  const std::string trigger = "triggers: {on-throw: {when: {exception: '*'}, start: asked}}\n";
  Daemon daemon(policy_file(policies, "", trigger), {.start = false});
  Target target({.tmpdir = daemon.tmpdir()});
  target.command("sleepers count=20");
  daemon.start();
  daemon.wait_for("asked", "waiting");
  const Outcome waited = daemon.command({"start", "asked", "--wait"});
  CHECK(waited.status == 0);
  REQUIRE(daemon.files("asked").size() == 1);
  CHECK(lines_of(waited.output) == daemon.files("asked"));

  daemon.wait_for("thrown");
  target.command("throw");
  const std::string added = "  saved: {snapshot: threads, start: reload, sinks: [disk]}\n";
  REQUIRE(daemon.reload(policy_file(policies + added, "", trigger)).status == 0);
  CHECK(wait_until([&] { return daemon.files("asked").size() == 2 && !daemon.files("saved").empty(); }));
  daemon.wait_for("once", "done");
  finish(daemon);
  CHECK(daemon.files("once").size() == 1);
  CHECK(daemon.files("saved").size() == 1);
  CHECK(info_at(daemon.traces(), "/gaps") == "[]");

  const Verdict verdict = judge_policy(daemon, "once", {.list_events = true});
  std::set<std::string> sleepers;
  for (const Verdict::Event& event : verdict.listed) {
    if (event.name == "ThreadStack" && std::ranges::count(event.stack, "Target.Threads.SleepForEver") > 0)
      sleepers.insert(event.fields.at("Name"));
  }
  CHECK(sleepers.size() == 20);
  CHECK(sleepers.contains("sleeper-19"));
  for (const char* profile : {"cpu", "wall"}) {
    const Outcome folded = eventpiped({"convert", daemon.traces(), "--to", "folded", "--profile", profile});
    CHECK(!contains(folded.output, "SleepForEver"));
  }
  const Outcome report = eventpiped({"report", daemon.traces()});
  CHECK(report.status == 0);
  CHECK(!contains(report.output, "sleeper"));
}

TEST_CASE("frequent snapshots share a file, and a request or a trigger adds one at once", "[stacks]") {
  if (!require_runtime()) return;
  const std::string policies =
      "  thrown: {presets: [exceptions], sinks: []}\n"
      "  often: {snapshot: threads, every: 1s, sinks: [disk]}\n"
      "  slow: {snapshot: threads, every: 59s, sinks: [disk]}\n";
  Daemon daemon(policy_file(policies, "", "triggers: {on-throw: {when: {exception: '*'}, start: slow}}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  // The snapshots of a policy so far, by how long the main thread had stood still.
  const auto snapshots_of = [&](const std::string& policy) {
    std::vector<int64_t> still_for;
    for (const std::string& file : find_files(daemon.traces(), "")) {
      if (!contains(file, policy) || !contains(file, ".nettrace")) continue;
      for (const std::string& line : lines_of(eventpiped({"convert", file, "--to", "jsonl"}).output)) {
        if (contains(line, "StillForNs") && contains(line, "Target.Program.Main"))
          still_for.push_back(nlohmann::json::parse(line).at("fields").at("StillForNs"));
      }
    }
    return still_for;
  };
  // New waits are followed up for a while. After that, only a request brings a snapshot within 59 s.
  REQUIRE(wait_until([&] {
    const std::vector<int64_t> still_for = snapshots_of("slow");
    return !still_for.empty() && still_for.back() >= 7 * second;
  }));
  const size_t before = snapshots_of("slow").size();
  target.command("throw");
  CHECK(wait_until([&] { return snapshots_of("slow").size() > before; }));

  const Outcome waited = daemon.command({"start", "slow", "--wait"});
  CHECK(waited.status == 0);
  REQUIRE(lines_of(waited.output).size() == 1);
  CHECK(exists(lines_of(waited.output).front()));
  finish(daemon);
  CHECK(daemon.files("slow").size() == 2);
  CHECK(daemon.files("often").size() == 1);
  CHECK(snapshots_of("often").size() >= 3);
  CHECK(info_at(daemon.traces(), "/gaps") == "[]");
}

TEST_CASE("stacks works on a listener's app without /proc", "[stacks]") {
  if (!require_runtime() || !require_namespaces()) return;
  Daemon daemon(policy_file(locks_policy, "", listening),
                {.launcher = {"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"}});
  Target target({.environment = port_of(daemon)});
  daemon.wait_for("locks");
  target.command("deadlock-ring count=3");
  CHECK(deadlocks_in(stacks_of(daemon)) == ring_deadlock);
  finish(daemon);
}

TEST_CASE("stacks says why it cannot choose a process or take its stacks", "[stacks]") {
  if (!require_runtime() || !require_published_apps()) return;
  Daemon daemon(
      policy_file("  asked: {snapshot: threads, start: trigger, match: {name: Target}, sinks: disk}\n"),
      {.start = false});
  const auto check_refusal = [&](const Arguments& arguments, int status, const std::string& reason) {
    const Outcome outcome = daemon.command(arguments);
    CHECK(outcome.status == status);
    CHECK_CONTAINS(outcome.errors, reason);
  };
  check_refusal({"stacks"}, 2, "no .NET process");
  check_refusal({"stacks", "-p", "x"}, 2, "not a process id");
  check_refusal({"stacks", "-p", "1", "-n", "a"}, 2, "at most one");

  Target target({.tmpdir = daemon.tmpdir(), .launcher = {"prlimit", "--nofile=200"}});
  const Spinner spinner({.tmpdir = daemon.tmpdir()}, Spinner::native_aot());
  check_refusal({"stacks"}, 2, fmt::format("Target (pid {})", target.pid()));
  check_refusal({"stacks", "-n", "Nobody"}, 1, "the name 'Nobody'");
  check_refusal({"stacks", "-n", "Spin*"}, 1, "Native AOT");

  target.command("use-up what=files spare=8");
  daemon.start();
  const std::string instance = daemon.wait_for("asked", "waiting").instance;
  check_refusal({"stacks", "--instance", instance.substr(0, 8)}, 1, "200 open files");
  check_refusal({"start", "asked", "--wait"}, 1, "200 open files");
  finish(daemon);
  CHECK_CONTAINS(info_at(daemon.traces(), "/gaps"), "no_room");
}

TEST_CASE("a snapshot's policy takes nothing that collects over time", "[stacks]") {
  const std::vector<std::pair<std::string, std::string>> refused{
      {"snapshot: disk", "unknown snapshot 'disk'"},
      {"snapshot: threads, duration: 5s", "duration: cannot go with `snapshot`"},
      {"snapshot: threads, presets: [gc]", "presets: cannot go with `snapshot`"},
      {"snapshot: threads, cpu: true", "cpu: cannot go with `snapshot`"},
      {"snapshot: threads, stacks: false", "stacks: cannot be false"},
      {"snapshot: threads, rundown: false", "rundown: can only be `live`"},
      {"snapshot: threads, every: 10ms", "every: "}};
  const Daemon daemon("", {.start = false});
  for (const auto& [settings, error] : refused) {
    daemon.write_policy(policy_file(fmt::format("  p: {{{}, sinks: [disk]}}\n", settings)));
    const Outcome outcome = daemon.command({"check"});
    CHECK(outcome.status == 2);
    CHECK_CONTAINS(outcome.errors, error);
  }
}

}  // namespace ep::test
