// Retention, and disks that take no more.
#include "tests/daemon/helpers.hpp"

namespace ep::test {
namespace {

size_t bytes_in(const std::vector<std::string>& paths) {
  return read_all(paths).size();
}

// Writes about a megabyte, waits for it to reach the sink, and returns the next number.
int64_t emit_megabyte(const Daemon& daemon, Target& target, int64_t start) {
  const auto handled = [](const DaemonStatus& now) {
    return now.sink("disk").delivered + now.sink("disk").dropped;
  };
  const int64_t before = handled(daemon.status());
  target.command(fmt::format("emit count=500 pad=1000 start={}", start));
  daemon.wait_for_status([&](const DaemonStatus& now) { return handled(now) >= before + 500; });
  return start + 500;
}

}  // namespace

TEST_CASE("retention by size keeps the newest files, across a restart, and spares other files", "[disk]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one"), "rotate: {size: 1MiB}, retain: {size: 4MiB}"));
  Target target({.tmpdir = daemon.tmpdir()});
  const std::string own_folder = "traces/Target-" + attached(daemon, target, "one").instance;
  const Arguments foreign{daemon.folder().shared_folder(own_folder) + "/kept-by-hand.nettrace",
                          daemon.traces() + "/notes.txt"};
  for (const auto& path : foreign) write_text(path, "mine");

  int64_t written = 0;
  for (int i = 0; i < 3; ++i) written = emit_megabyte(daemon, target, written);
  finish(daemon);
  const std::string oldest = daemon.files().at(0);
  daemon.start();
  attached(daemon, target, "one");
  for (int i = 0; i < 4; ++i) written = emit_megabyte(daemon, target, written);
  finish(daemon);

  CHECK(!exists(oldest));
  CHECK(bytes_in(daemon.files()) <= size_t{4} << 20);
  CHECK(bytes_in(daemon.files()) >= size_t{2} << 20);
  CHECK(read_all(foreign) == "minemine");
  const Verdict kept = judge_policy(daemon, "one");
  REQUIRE(kept.numbers.size() == 1);
  CHECK(kept.numbers[0].last == written - 1);
}

TEST_CASE("retention by age works while nothing is written, and spares another sink's files", "[disk]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("brief") + numbers_policy("lasting", "", "archive"),
                            "rotate: {age: 1s}, retain: {age: 3s}",
                            "  archive: {type: file, directory: '${TRACES}/archive'}\n"));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "brief");
  attached(daemon, target, "lasting");
  target.command("emit");
  target.exit();
  REQUIRE(wait_until([&] { return !daemon.files("brief").empty(); }));
  CHECK(wait_until([&] { return daemon.files("brief").empty(); }));
  CHECK(daemon.files("lasting").size() == 1);
}

TEST_CASE("on a full or read-only disk the loss is counted, told once, and ends by itself", "[disk]") {
  const bool full = GENERATE(true, false);
  CAPTURE(full);
  if (!require_runtime() || !require_namespaces()) return;
  const Namespaces machine;
  Daemon daemon(policy_file(numbers_policy("one")), {.launcher = machine.enter(), .start = false});
  run_ok(machine.enter({"mount", "-t", "tmpfs", "-o", full ? "size=1500k" : "ro", "none",
                        daemon.folder().shared_folder("traces")}));
  daemon.start();
  Target target({.tmpdir = daemon.tmpdir()});
  target.wait_enabled();
  int64_t written = 0;
  for (int i = 0; i < 3; ++i) written = emit_megabyte(daemon, target, written);
  const DaemonStatus failing = daemon.status();
  CHECK(failing.sink("disk").dropped > 0);

  run_ok(machine.enter({"mount", "-o", "remount,rw,size=64m", daemon.traces()}));
  daemon.wait_for_status([&](const DaemonStatus& now) {
    target.command(fmt::format("emit start={}", written++));
    return now.sink("disk").delivered > failing.sink("disk").delivered;
  });
  const auto sink = daemon
                        .wait_for_status([&](const DaemonStatus& now) {
                          return now.sink("disk").delivered + now.sink("disk").dropped >= written;
                        })
                        .sink("disk");
  REQUIRE(daemon.stop() == 0);
  INFO(daemon.log());
  CHECK(occurrences(daemon.log(), full ? "No space left" : "Read-only") == 1);

  const std::string traces = machine.outside(daemon.traces());
  CHECK(find_files(traces, ".partial").empty());
  const Verdict verdict = combined(judge_all(find_files(traces, ".nettrace")));
  CHECK(verdict.duplicates == 0);
  CHECK(count_numbers(verdict) + sink.dropped == written);
  REQUIRE(!verdict.numbers.empty());
  CHECK(verdict.numbers.back().last == written - 1);
}

}  // namespace ep::test
