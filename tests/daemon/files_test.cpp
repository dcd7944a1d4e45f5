// Files that each stand alone: rotation, names, retention, and every way that a recording can end.
#include "tests/daemon/helpers.hpp"

namespace ep::test {

TEST_CASE("rotated files lose and repeat nothing, and each names methods from before and after attach",
          "[files]") {
  const int runtime = GENERATE(3, 6, 8, 9, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  const TempDir sockets;
  Target target({.runtime = runtime, .tmpdir = sockets.path()});
  Daemon daemon(policy_file(numbers_policy("one", "stacks: true, buffer: 2MiB"), "rotate: {size: 1MiB}"),
                {.tmpdir = sockets.path()});
  const auto before = attached(daemon, target, "one");
  int64_t written = 0;
  for (int batch = 0; batch < 8; ++batch) {
    for (int i = 0; i < 20; ++i, written += 5) {
      target.command(
          fmt::format("emit count=5 start={} pad=2000 via={}", written, i % 2 == 0 ? "early" : "late"));
    }
    daemon.wait_for_events("one", written);
  }
  CHECK(daemon.wait_for("one").started == before.started);
  finish(daemon);

  const auto verdicts = judge_all(daemon.files());
  REQUIRE(verdicts.size() >= 3);
  CHECK(numbers_in(combined(verdicts)) == first_numbers(written));
  for (const auto& verdict : verdicts) {
    CAPTURE(verdict.path);
    CHECK(verdict.lost == 0);
    // Only the methods that it needs: each at first use and again at the end, and tiers share a name.
    CHECK(verdict.rundown_methods <= 4 * std::ssize(verdict.methods));
    CHECK(verdict.count("EventPiped") > 0);
    if (count_numbers(verdict) < 10) continue;
    CHECK(verdict.methods.contains("Target.Numbers.Early"));
    CHECK(verdict.methods.contains("Target.Numbers.Late"));
  }
}

TEST_CASE("files rotate by age, with their own time span, their process, its labels and its threads",
          "[files]") {
  if (!require_runtime() || !require_tool("dotnet-trace")) return;
  Daemon daemon(
      policy_file(numbers_policy("one", "stacks: true"), "rotate: {age: 1s}", "labels: {pod: web-7}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  const auto recording = attached(daemon, target, "one");
  target.command("background emit count=100000000 rate=200 threads=2");
  REQUIRE(wait_until([&] { return daemon.files().size() >= 3; }));
  const auto verdicts = judge_all(daemon.files(), {.list_events = true});
  CHECK(combined(verdicts).numbers.size() <=
        2);  // the two threads may be an event apart where the last file ends
  CHECK(verdicts[2].start - verdicts[0].start > second / 2);
  for (const auto& verdict : verdicts) {
    std::string about;
    for (const auto& event : verdict.listed) {
      if (event.provider == "Test-Numbers") CHECK(event.time >= verdict.start - millisecond);
      if (event.provider != "EventPiped") continue;
      for (const auto& [name, value] : event.fields) about += value + "\n";
    }
    for (const auto& part : Arguments{"Target", recording.instance, "web-7", "emitter-"})
      CHECK_CONTAINS(about, part);
    CHECK(std::abs(verdict.end - utc_now()) < 10 * minute);
  }
  run_ok({"dotnet-trace", "convert", verdicts[1].path, "--format", "Speedscope", "-o",
          daemon.folder() / "second"});
  CHECK(exists(daemon.folder() / "second.speedscope.json"));
}

TEST_CASE("95% of the frames are named in a web app that gets its first request after attach", "[files]") {
  if (!require_runtime()) return;
  Shop shop;
  Daemon daemon(policy_file("  web: {providers: [{name: Shop-Orders}, {name: Microsoft.AspNetCore.Hosting}], "
                            "presets: [exceptions], stacks: true, sinks: [disk]}\n"),
                {.tmpdir = shop.tmpdir()});
  daemon.wait_for("web");
  for (int i = 0; i < 50; ++i) {
    for (const char* path : {"/checkout/3", "/orders/1", "/orders/0", "/products/9"})
      REQUIRE(shop.get(path).status > 0);
  }
  REQUIRE(shop.get("/checkout/4242").status == 200);
  REQUIRE(wait_until([&] {
    return contains(eventpiped({"convert", daemon.traces(), "--to", "jsonl"}).output, R"("product":4242)");
  }));
  // ReadyToRun methods are named by a snapshot, about a second after their first use.
  REQUIRE(wait_until([&] {
    const std::string copy = daemon.folder() / "so-far.nettrace";
    if (eventpiped({"convert", daemon.traces(), "--to", "nettrace", "-o", copy}).status != 0) return false;
    const Verdict so_far = judge(copy);
    return so_far.named_frames > 1000 && so_far.named_frames >= 19 * so_far.unnamed_frames;
  }));
  // Killed, so that no rundown at the end can help.
  shop.kill();
  REQUIRE(wait_until([&] { return !daemon.files().empty(); }));
  const Verdict verdict = judge_policy(daemon, "web");
  CAPTURE(verdict.named_frames, verdict.unnamed_frames);
  CHECK(verdict.named_frames > 1000);
  CHECK(verdict.named_frames >= 19 * verdict.unnamed_frames);
  CHECK(verdict.methods.contains("Shop.Orders.Place"));
}

TEST_CASE("dynamic methods that reuse each other's addresses are never misnamed", "[files]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one", "stacks: true"), "format: jsonl"));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("dynamic count=4000");
  finish(daemon);
  const auto lines = parse_lines(read_all(daemon.files("one", ".jsonl")));
  CHECK(numbers_in(lines) == "0-3999");
  int right = 0, wrong = 0;
  for (const auto& line : lines) {
    for (const auto& frame : line.stack) {
      if (contains(frame, "Generated"))
        ++(frame.ends_with("Generated" + line.fields.at("number")) ? right : wrong);
    }
  }
  CHECK(wrong == 0);
  CHECK(right >= 3800);
}

TEST_CASE("a killed app leaves a whole file with names, which says that it was cut short", "[files]") {
  const int runtime = GENERATE(3, 8, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(numbers_policy("one", "stacks: true")));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("background emit count=100000000 rate=5000 via=late");
  daemon.wait_for_events("one", 2000);
  target.kill();
  REQUIRE(wait_until([&] { return !daemon.files().empty(); }));
  const Verdict verdict = judge_policy(daemon, "one");
  CHECK(numbers_in(verdict) == first_numbers(count_numbers(verdict)));
  CHECK(count_numbers(verdict) >= 1990);
  CHECK(verdict.methods.contains("Target.Numbers.Late"));
  CHECK(verdict.methods.contains("Target.Numbers.Descend"));
  CHECK(info_at(daemon.files().at(0), "/truncated") == "true");
}

TEST_CASE("the next start repairs what a killed daemon left, names included", "[files]") {
  const std::string compression = GENERATE("none", "zstd");
  CAPTURE(compression);
  if (!require_runtime() || !require_tool("zstd")) return;
  Daemon daemon(policy_file(numbers_policy("one", "stacks: true"), "compression: " + compression));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("emit count=500");
  target.command("emit count=500 start=500 via=late");
  daemon.wait_for_status([](const DaemonStatus& now) { return now.sink("disk").delivered >= 1000; });
  sleep_for(2 * second);  // the age from which events must survive
  daemon.stop(SIGKILL);
  target.kill();
  const std::string suffix = compression == "zstd" ? ".nettrace.zst" : ".nettrace";
  CHECK(daemon.files("one", suffix).empty());
  // As if it had died in the middle of a write.
  const std::string leftover = find_files(daemon.traces(), ".partial").at(0);
  write_text(leftover, read_text(leftover) + "\x05\x05\x01\x02");

  daemon.start();
  REQUIRE(wait_until([&] { return !daemon.files("one", suffix).empty(); }));
  finish(daemon);
  const Verdict verdict = judge(daemon.files("one", suffix).at(0));
  CHECK(numbers_in(verdict) == "0-999");
  CHECK(verdict.methods.contains("Target.Numbers.Early"));
  CHECK(verdict.methods.contains("Target.Numbers.Late"));
}

TEST_CASE("SIGINT finishes files as SIGTERM does, and a session without events leaves a valid file or none",
          "[files]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one") +
                            "  silent: {providers: [{name: Nobody}], stacks: true, sinks: [disk]}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  daemon.wait_for("silent");
  target.command("emit count=5");
  CHECK(daemon.stop(SIGINT) == 0);
  CHECK(find_files(daemon.traces(), ".partial").empty());
  CHECK(numbers_in(combined(judge_all(daemon.files()))) == "0-4");
}

TEST_CASE("events that the runtime drops are counted in status and in the file", "[files]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one", "buffer: 1MiB")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  daemon.process().signal(SIGSTOP);
  target.command("emit count=5000 pad=1000");
  daemon.process().signal(SIGCONT);
  int64_t written = 5000;
  daemon.wait_for_status([&](const DaemonStatus& now) {
    target.command(fmt::format("emit start={}", written++));
    return now.recordings.at(0).lost > 0;
  });
  finish(daemon);
  const int64_t arrived = count_numbers(judge_policy(daemon, "one"));
  CHECK(arrived < written);
  CHECK(std::stoll(info_at(daemon.traces(), "/lost")) == written - arrived);
}

}  // namespace ep::test
