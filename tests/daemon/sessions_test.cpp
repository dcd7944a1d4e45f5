// Per-policy options, on every runtime.
#include <sys/stat.h>

#include "tests/daemon/helpers.hpp"
#include "tests/daemon/peers.hpp"

namespace ep::test {

TEST_CASE("100,000 events arrive by file and by socket, with stacks and rundown as each policy asked",
          "[sessions]") {
  const int runtime = GENERATE(3, 6, 8, 9, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  const Receiver receiver(listen_tcp());
  Daemon daemon(policy_file(
      numbers_policy("full", "stacks: true, rundown: true, buffer: 256MiB") +
          numbers_policy("bare", "buffer: 256MiB", "disk, wire"),
      "", fmt::format("  wire: {{type: socket, address: 'tcp://127.0.0.1:{}'}}\n", receiver.port())));
  Target target({.runtime = runtime,
                 .tmpdir = daemon.tmpdir(),
                 .environment = {{"DOTNET_EventPipeEnableStackwalk", "1"}}});
  attached(daemon, target, "full");
  const std::string warnings = warnings_of(attached(daemon, target, "bare"));
  target.command("emit count=100000 threads=2");
  finish(daemon);
  CHECK(target.command("env name=DOTNET_EventPipeEnableStackwalk") == "1");

  REQUIRE(daemon.files().size() == 2);
  write_text(daemon.folder() / "wire.nettrace", receiver.finished_streams().at(0));
  const auto verdicts =
      judge_all({daemon.files("full").at(0), daemon.files("bare").at(0), daemon.folder() / "wire.nettrace"});
  for (const auto& verdict : verdicts) {
    CAPTURE(verdict.path);
    CHECK(numbers_in(verdict) == "0-99999");
    CHECK(verdict.lost == 0);
    CHECK(verdict.pid == target.pid());
    CHECK(verdict.count("Microsoft-DotNETCore-EventPipe") == 0);
  }
  CHECK(verdicts[0].count_with_stacks("Test-Numbers") == 100000);
  CHECK(verdicts[0].methods.contains("Target.Numbers.Early"));
  CHECK(verdicts[0].rundown_methods > 300);
  CHECK(verdicts[1].rundown_events == 0);
  CHECK(verdicts[2].rundown_events == 0);
  if (runtime >= 8) {
    CHECK(verdicts[1].with_stacks == 0);
    CHECK(verdicts[2].with_stacks == 0);
    CHECK(warnings == "");
  } else {
    CHECK_CONTAINS(warnings, "stacks");
    CHECK_CONTAINS(daemon.log(), "stacks");
  }
}

TEST_CASE(".NET 8 without the variable that turns stacks off gets a warning that names it", "[sessions]") {
  if (!require_runtime(8)) return;
  Daemon daemon(policy_file(numbers_policy("bare")));
  Target target({.runtime = 8, .tmpdir = daemon.tmpdir()});
  CHECK_CONTAINS(warnings_of(attached(daemon, target, "bare")), "DOTNET_EventPipeEnableStackwalk");
  CHECK_CONTAINS(daemon.log(), "DOTNET_EventPipeEnableStackwalk");
  CHECK_CONTAINS(daemon.command({"status"}).output, "DOTNET_EventPipeEnableStackwalk");
  CHECK(target.command("env name=DOTNET_EventPipeEnableStackwalk") == "(unset)");
}

TEST_CASE("a target whose environment forbids stacks gets a warning that names the variable", "[sessions]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("deep", "stacks: true")));
  Target target({.tmpdir = daemon.tmpdir(), .environment = {{"DOTNET_EventPipeEnableStackwalk", "0"}}});
  CHECK_CONTAINS(warnings_of(attached(daemon, target, "deep")), "EventPipeEnableStackwalk");
}

TEST_CASE("rundown is false, live, true or a mask", "[sessions]") {
  const int runtime = GENERATE(8, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(numbers_policy("none", "stacks: true, rundown: false") +
                            numbers_policy("live", "stacks: true") +
                            numbers_policy("whole", "stacks: true, rundown: true") +
                            numbers_policy("mask", "stacks: true, rundown: 0x18")));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  for (const char* policy : {"none", "live", "whole"})
    CHECK(warnings_of(attached(daemon, target, policy)) == "");
  CHECK(contains(warnings_of(attached(daemon, target, "mask")), "rundown") == (runtime < 9));
  target.command("emit count=10");
  finish(daemon);

  const auto file = [&](const char* policy) { return daemon.files(policy).at(0); };
  const auto verdicts = judge_all({file("none"), file("live"), file("whole"), file("mask")});
  const Verdict &none = verdicts[0], &live = verdicts[1], &whole = verdicts[2], &mask = verdicts[3];
  CHECK(none.count_with_stacks("Test-Numbers") == 10);
  CHECK(none.rundown_events == 0);
  CHECK(none.named_frames == 0);
  for (const Verdict* named : {&live, &whole, &mask}) CHECK(named->methods.contains("Target.Numbers.Early"));
  CHECK(live.rundown_methods < 50);
  CHECK(whole.rundown_methods > 300);
  CHECK(mask.rundown_methods > 300);
  // Every file has the offsets of the methods in its stacks, and a full rundown adds those of the others.
  const auto offsets_in = [](const Verdict& verdict) {
    return verdict.count("Microsoft-Windows-DotNETRuntimeRundown", 150);
  };
  CHECK(offsets_in(live) > 0);
  CHECK(offsets_in(whole) > offsets_in(live));
  CHECK((offsets_in(mask) > offsets_in(live)) == (runtime < 9));
}

TEST_CASE("levels, keywords and event ids select events, whatever the other policies ask for", "[sessions]") {
  const int runtime = GENERATE(6, 9, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(R"(
  all:      {providers: [{name: Test-Numbers, level: verbose}], sinks: [disk]}
  level:    {providers: [{name: Test-Numbers}], sinks: [disk]}
  keyword:  {providers: ["Test-Numbers:0x1:5"], sinks: [disk]}
  include:  {providers: [{name: Test-Numbers, level: 5, events: {include: [2]}}], sinks: [disk]}
  exclude:  {providers: [{name: Test-Numbers, level: 5, events: {exclude: [1]}}], sinks: [disk]}
)"));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  const std::map<std::string, int> expected{
      {"all", 111}, {"level", 11}, {"keyword", 101}, {"include", 10}, {"exclude", 110}};
  for (const auto& [policy, count] : expected) attached(daemon, target, policy);
  for (const char* line : {"emit id=1 count=1", "emit id=2 count=10", "emit id=3 count=100"})
    target.command(line);
  finish(daemon);

  Arguments files;
  for (const auto& [policy, count] : expected) files.push_back(daemon.files(policy).at(0));
  auto wanted = expected.begin();
  for (const auto& verdict : judge_all(files)) {
    CAPTURE(wanted->first);
    CHECK(verdict.count("Test-Numbers") == (wanted++)->second);
    CHECK(verdict.lost == 0);
  }
}

TEST_CASE("presets, keyword names and provider arguments reach the runtime", "[sessions]") {
  const int runtime = GENERATE(3, 8, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(R"(
  preset: {presets: [gc, jit], sinks: [disk]}
  named:  {providers: [{name: Microsoft-Windows-DotNETRuntime, keywords: [Exception]}], sinks: [disk]}
  polled: {providers: [{name: System.Runtime, arguments: {EventCounterIntervalSec: 1}}], sinks: [disk]}
)"));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  for (const char* policy : {"preset", "named", "polled"}) daemon.wait_for(policy);
  target.command("gc count=3");
  target.command("throw count=4");
  daemon.wait_for_events("polled", 10);
  finish(daemon);

  const auto verdicts =
      judge_all({daemon.files("preset").at(0), daemon.files("named").at(0), daemon.files("polled").at(0)});
  constexpr std::string_view clr = "Microsoft-Windows-DotNETRuntime";
  constexpr int gc_start = 1, exception_thrown = 80;
  CHECK(verdicts[0].collections.size() == 3);
  CHECK(!verdicts[0].compilations.empty());
  CHECK(verdicts[0].count(clr, exception_thrown) == 0);
  CHECK(verdicts[1].count(clr, exception_thrown) == 4);
  CHECK(verdicts[1].count(clr, gc_start) == 0);
  CHECK(verdicts[2].count("System.Runtime") >= 5);
}

TEST_CASE("match and enabled choose the processes", "[sessions]") {
  const int runtime = GENERATE(3, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  const TempDir sockets;
  Target red({.runtime = runtime,
              .tmpdir = sockets.path(),
              .environment = {{"COLOUR", "red"}},
              .arguments = {"ping"}});
  Target blue({.runtime = runtime, .tmpdir = sockets.path(), .environment = {{"COLOUR", "blue"}}});
  Daemon daemon(policy_file(numbers_policy("name", "match: {name: 'Tar*'}") +
                                numbers_policy("line", "match: {command_line: '*Target.dll ping'}") +
                                numbers_policy("pid", fmt::format("match: {{pid: {}}}", blue.pid())) +
                                numbers_policy("env", "match: {env: {COLOUR: 'r?d'}}") +
                                numbers_policy("label", "match: {labels: {tier: web}}") +
                                numbers_policy("no-name", "match: {name: 'Shop*'}") +
                                numbers_policy("no-label", "match: {labels: {tier: db}}") +
                                numbers_policy("not-both", "match: {name: Target, env: {COLOUR: green}}") +
                                numbers_policy("off", "enabled: false"),
                            "", "labels: {tier: web}\n"),
                {.tmpdir = sockets.path()});
  for (const char* policy : {"name", "label", "line", "env"}) attached(daemon, red, policy);
  for (const char* policy : {"name", "label", "pid"}) attached(daemon, blue, policy);
  const DaemonStatus status = daemon.status();
  INFO(status.json);
  CHECK(status.recordings.size() == 7);
}

TEST_CASE("files are private, and named after their process and policy", "[sessions]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("orders")));
  Target target({.tmpdir = daemon.tmpdir()});
  const auto recording = attached(daemon, target, "orders");
  target.command("emit");
  REQUIRE(wait_until([&] { return !find_files(daemon.traces(), ".nettrace.partial").empty(); }));
  CHECK(daemon.files().empty());
  CHECK(target.exit() == 0);
  REQUIRE(wait_until([&] { return !daemon.files().empty(); }));

  const std::string path = daemon.files().at(0);
  CHECK_CONTAINS(path, fmt::format("{}/Target-{}/orders-20", daemon.traces(), recording.instance));
  struct stat file{};
  REQUIRE(stat(path.c_str(), &file) == 0);
  CHECK((file.st_mode & 0777) == 0600);
  CHECK(info_at(path, "/truncated") == "false");
  CHECK(numbers_in(judge(path)) == "0-0");
}

}  // namespace ep::test
