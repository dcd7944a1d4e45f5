// What a heap snapshot does to the app and to other recordings, and how it fails.
#include "tests/heap/helpers.hpp"
#include "tests/support/memory_cgroup.hpp"

namespace ep::test {

TEST_CASE("snapshots by a policy and by the command leave no mark on another recording", "[beside]") {
  const int runtime = GENERATE(8, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(
      policy_file("  gc: {presets: [gc], sinks: [disk]}\n"
                  "  big: {snapshot: heap, start: trigger, sinks: [disk]}\n",
                  "rotate: {size: 1MiB}"));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  daemon.wait_for("gc");
  target.wait_for_commands();
  target.command("leak-chain count=40000");
  REQUIRE(daemon.command({"start", "big", "--wait"}).status == 0);
  CHECK(daemon.files("big").size() > 1);
  CHECK(type_in(json_of(daemon, {"heap"}), "Target.Link").at("count") == 40000);
  target.command("leak-chain count=20000");
  REQUIRE(daemon.command({"start", "big", "--wait"}).status == 0);
  target.command("gc");
  finish(daemon);

  const nlohmann::json report = report_of({daemon.traces()});
  CHECK(type_in(report.at("heap"), "Target.Link").at("growth_count") == 20000);
  CHECK(!contains(report.at("heap").dump(), "unnamed type"));
  CHECK(report.at("gc").at("collections") == 1);
  CHECK(report.at("gc").at("pause_ms").at("count") == 1);
  CHECK(!contains(info_at(daemon.files("gc").front(), "/types"), "GCBulk"));

  // Without one of its files, a snapshot is not shown as the heap.
  const std::vector<std::string> files = daemon.files("big");
  const nlohmann::json cut = report_of({files.front()}).at("heap");
  CHECK(cut.at("complete") == false);
  CHECK(cut.at("types").empty());
  CHECK(report_of({files.back()}).value("/heap/complete"_json_pointer, false) == false);
}

TEST_CASE("a wait that spans the snapshot's pause is not held against the app", "[beside]") {
  if (!require_runtime()) return;
  Daemon daemon(
      policy_file("  gc: {presets: [gc], sinks: [disk]}\n  locks: {presets: [contention], sinks: [disk]}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("gc");
  daemon.wait_for("locks");
  target.command("begin-wait");
  daemon.wait_for_events("locks", 1);
  const Timestamp began = monotonic_now();
  REQUIRE(daemon.command({"heap"}).status == 0);
  const Nanos snapshot_length = monotonic_now() - began;
  target.command("end-wait");
  finish(daemon);
  // The real wait was longer than the whole command.
  const nlohmann::json waits = report_of({daemon.traces()}).at("lock_wait_ms");
  CHECK(waits.at("count") >= 1);
  CHECK(waits.at("max") < snapshot_length / millisecond);
}

TEST_CASE("near its memory limit an app is refused with the figures, and lives through --force", "[limits]") {
  const int runtime = GENERATE(10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime) || !require_namespaces()) return;
  Daemon daemon(policy_file(numbers_policy("one")), {.launcher = seeing_memory_limit(170, 200)});
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  daemon.wait_for("one");
  target.command("leak-chain count=200000");
  const auto heap = [&](const Arguments& options) {
    Arguments line{"heap", "--json", "--state-directory", daemon.state_directory()};
    line.insert(line.end(), options.begin(), options.end());
    return eventpiped(line);
  };
  if (runtime == 11) {
    CHECK(type_in(nlohmann::json::parse(heap({}).output), "Target.Link").at("count") == 200000);
    return;
  }
  const Outcome refused = heap({});
  CHECK(refused.status == 1);
  CHECK_CONTAINS(refused.errors, "uses 170MiB of its limit of 200MiB");
  CHECK_CONTAINS(refused.errors, "--force");

  const Outcome cut = heap({"--force", "-o", daemon.folder() / "cut.nettrace"});
  CHECK(cut.status == 1);
  CHECK_CONTAINS(cut.errors, "incomplete: it did not fit in a buffer of 6MiB");
  CHECK(json_at(cut.output, "/complete") == "false");
  CHECK(json_at(cut.output, "/types") == "[]");
  CHECK(!exists(daemon.folder() / "cut.nettrace"));
  CHECK(target.exit() == 0);
}

TEST_CASE("an app near a real cgroup's limit lives through a snapshot that would not fit", "[limits]") {
  const int runtime = GENERATE(8, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  const MemoryCgroup cgroup("1G");
  if (!cgroup.is_usable()) return;
  const Daemon no_daemon("", {.start = false});
  Target target({.runtime = runtime, .tmpdir = no_daemon.tmpdir(), .launcher = cgroup.launcher()});
  // The snapshot of these takes 84 MB.
  target.command("leak-chain count=1500000 both=true");
  target.command("gc");
  cgroup.leave_spare(40'000'000);
  if (runtime == 11) {
    CHECK(type_in(json_of(no_daemon, {"heap"}), "Target.Link").at("count") == 1'500'000);
  } else {
    CHECK_CONTAINS(no_daemon.command({"heap"}).errors, "too little memory to spare");
    CHECK_CONTAINS(no_daemon.command({"heap", "--force"}).errors, "incomplete: it did not fit");
  }
  target.command("gc");
  CHECK(target.exit() == 0);
}

TEST_CASE("a snapshot's pause fires no trigger and is no finding, but the app's own pause is", "[beside]") {
  const int runtime = GENERATE(8, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(
      policy_file(
          "  watch: {presets: [gc, counters], interval: 200ms, sinks: [disk]}\n"
          "  idle: {presets: [gc], start: trigger, duration: 1s, sinks: [disk]}\n",
          "",
          "triggers:\n"
          "  pause: {when: {metric: dotnet.gc.pause.duration, above: 1us}, start: idle, cooldown: 1ms}\n"),
      {.start = false});
  // Without background collections, none is under way when the recording begins.
  Target target(
      {.runtime = runtime, .tmpdir = daemon.tmpdir(), .environment = {{"DOTNET_gcConcurrent", "0"}}});
  target.command("leak-chain count=300000");
  target.command("gc");
  daemon.start();
  daemon.wait_for_events("watch", 1);
  REQUIRE(daemon.command({"heap"}).status == 0);
  daemon.wait_for_events("watch", daemon.wait_for("watch").events + 100);
  const auto firings = [](const DaemonStatus& status) { return json_at(status.json, "/triggers/0/fired"); };
  CHECK(firings(daemon.status()) == "0");
  const nlohmann::json report = report_of({daemon.traces()});
  CHECK(report.at("findings").empty());
  CHECK(report.at("gc").at("pause_ms").at("count") == 0);

  target.command("gc");
  daemon.wait_for_status([&](const DaemonStatus& status) { return firings(status) == "1"; });
}

TEST_CASE("two triggers together take one snapshot within their cooldown", "[beside]") {
  if (!require_runtime()) return;
  Daemon daemon(
      policy_file("  watch: {presets: [gc, exceptions], sinks: [disk]}\n"
                  "  big: {snapshot: heap, start: trigger, sinks: [disk]}\n",
                  "",
                  "triggers:\n"
                  "  thrown: {when: {exception: '*'}, start: big}\n"
                  "  pause: {when: {metric: dotnet.gc.pause.duration, above: 1us}, start: big}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("watch");
  target.command("throw");
  REQUIRE(wait_until([&] { return daemon.files("big").size() == 1; }));
  daemon.wait_for("big", "done");
  target.command("gc");
  daemon.wait_for_log(
      "trigger pause: policy big is not started, as it has paused the app within the cooldown");
  CHECK(occurrences(daemon.log(), "a heap snapshot may pause it") == 1);
  // A person can still ask for one.
  CHECK(daemon.command({"start", "big", "--wait"}).status == 0);
  CHECK(daemon.files("big").size() == 2);
}

TEST_CASE("a policy's cut snapshot fails, and its report says so", "[limits]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file("  big: {snapshot: heap, buffer: 1MiB, start: trigger, sinks: [disk]}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  target.command("leak-chain count=100000");
  daemon.wait_for("big", "waiting");
  CHECK_CONTAINS(daemon.command({"start", "big", "--wait"}).errors, "incomplete");
  const Outcome report = eventpiped({"report", daemon.traces()});
  CHECK_CONTAINS(report.output, "Heap: not shown, because the heap snapshot is incomplete");
  CHECK(!contains(report.output, "Target.Link"));
}

TEST_CASE("a snapshot that is too large to analyse here is kept", "[limits]") {
  if (!require_runtime() || !require_namespaces()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("one");
  target.command("leak-chain count=1000");
  Arguments line = seeing_memory_limit(60, 64);
  const std::string kept = daemon.folder() / "kept.nettrace";
  line.insert(line.end(),
              {eventpiped_path(), "heap", "--state-directory", daemon.state_directory(), "-o", kept});
  const Outcome outcome = run(line);
  CHECK(outcome.status == 1);
  CHECK_CONTAINS(outcome.errors, "only 4MiB is free here; the snapshot is kept in " + kept);
  CHECK(type_in(report_of({kept}).at("heap"), "Target.Link").at("count") == 1000);
}

TEST_CASE("without the app's /proc, its runtime tells how much memory it can spare", "[limits]") {
  if (!require_runtime() || !require_namespaces()) return;
  const Daemon no_daemon(
      "", {.launcher = {"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"}, .start = false});
  Target target({.tmpdir = no_daemon.tmpdir(), .environment = {{"DOTNET_GCHeapHardLimit", "0x10000000"}}});
  const auto heap = [&] {
    return run({"unshare", "--pid", "--fork", "--kill-child", "--mount-proc", eventpiped_path(), "heap",
                "--state-directory", no_daemon.state_directory()},
               {.environment = {{"TMPDIR", target.tmpdir()}}});
  };
  target.command("leak-list count=100");
  CHECK_CONTAINS(said(heap()), "Target.Order");
  target.command("leak-list count=150 bytes=1000000");
  CHECK_CONTAINS(said(heap()), "its limit of 256MiB");
}

TEST_CASE("heap and the policies of large snapshots refuse what cannot work") {
  const Daemon daemon("", {.start = false});
  const std::vector<std::pair<std::string, std::string>> refused{
      {"snapshot: heap, stacks: true, sinks: [disk]", "stacks: cannot go with `snapshot: heap`"},
      {"snapshot: core, redact: [a], sinks: [disk]", "redact: cannot go with `snapshot: core`"},
      {"snapshot: heap, core_type: mini, sinks: [disk]", "needs `snapshot: core`"},
      {"presets: [gc], force: true, sinks: [disk]", "needs `snapshot: heap` or `core`"},
      {"snapshot: core, sinks: [out]", "use a `file`, `http`, `s3` or `azure-blob` sink"}};
  for (const auto& [settings, error] : refused) {
    daemon.write_policy(policy_file(fmt::format("  p: {{{}}}\n", settings), "", "  out: {type: stdout}\n"));
    const Outcome outcome = daemon.command({"check"});
    CHECK(outcome.status == 2);
    CHECK_CONTAINS(outcome.errors, error);
  }
  daemon.write_policy(policy_file(numbers_policy("one")));
  CHECK(daemon.command({"heap"}).status == 2);
  CHECK(daemon.command({"heap", "-o", "-", "--json"}).status == 2);
  CHECK(daemon.command({"core"}).status == 2);
  CHECK_CONTAINS(
      daemon.command({"heap", "--baseline", source_path("tests/fuzz/inputs/trace/gc.nettrace")}).errors,
      "the baseline: it holds no heap snapshot");
}

}  // namespace ep::test
