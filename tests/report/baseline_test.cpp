#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {
namespace {

struct MadeRun {
  std::string name = "Shop";
  uint32_t pid = 100;
  int seconds = 10;
  Nanos suspending = millisecond;
  Nanos collecting = 20 * millisecond;
};

// One collection every second.
std::string save_run(const TempDir& folder, const MadeRun& run) {
  MadeTrace trace(run.name, "all", run.pid);
  for (int at = 0; at <= run.seconds; ++at) trace.collection(at * second, run.suspending, run.collecting);
  return trace.save(folder / fmt::format("{}.nettrace", run.pid));
}

// Such as "gc_paused:worse gc_collect_p50:better".
std::string changes_in(const Json& report) {
  std::string changes;
  for (const Json& change : report["baseline"]["comparisons"].at(0)["changes"]) {
    if (change["verdict"] == "same") continue;
    changes += fmt::format("{}{}:{}", changes.empty() ? "" : " ", change["measure"].get<std::string>(),
                           change["verdict"].get<std::string>());
  }
  return changes;
}

std::string changes_between(const std::vector<MadeRun>& before, const std::vector<MadeRun>& after) {
  const TempDir old_runs;
  const TempDir new_runs;
  for (const MadeRun& run : before) save_run(old_runs, run);
  for (const MadeRun& run : after) save_run(new_runs, run);
  return changes_in(report_of({new_runs.path(), "--baseline", old_runs.path()}));
}

}  // namespace

TEST_CASE("a rerun passes the gate, and a planted regression fails it", "[baseline]") {
  if (!require_runtime()) return;
  const TempDir folder;
  const Arguments presets{"gc", "contention", "exceptions", "jit"};
  const Arguments usual{"gc count=5", "throw count=5", "allocate megabytes=50", "sleep ms=700"};
  // Medians, as a busy machine can spoil any one run.
  for (const char* side : {"old", "new"}) {
    const std::string runs = folder.shared_folder(side);
    for (int run = 0; run < 3; ++run)
      record_commands(fmt::format("{}/{}.nettrace", runs, run), presets, usual);
  }
  const Outcome rerun =
      eventpiped({"report", folder / "new", "--baseline", folder / "old", "--fail-on-regression"});
  INFO(rerun.output.substr(0, 2000));
  CHECK(rerun.status == 0);
  CHECK(contains(rerun.output, "Target: 3 runs against 3"));

  Arguments slower = usual;
  slower.emplace_back("slow-suspend ms=700");
  record_commands(folder / "slow.nettrace", presets, slower);
  const Outcome gate =
      eventpiped({"report", folder / "slow.nettrace", "--baseline", folder / "old", "--fail-on-regression"});
  CHECK(gate.status == 1);
  CHECK(contains(gate.errors, "against the baseline"));
  const std::string changes = changes_in(report_of({folder / "slow.nettrace", "--baseline", folder / "old"}));
  CHECK(contains(changes, "gc_suspend_max:worse"));
  CHECK(!contains(changes, "gc_collect_max"));
}

TEST_CASE("a baseline tells a slower collection from a slower suspension") {
  CHECK(changes_between({{}}, {{.collecting = 40 * millisecond}}) == "gc_collect_p50:worse");
  CHECK(changes_between({{}}, {{.suspending = 21 * millisecond}}) == "gc_suspend_p50:worse");
  CHECK(changes_between({{.collecting = 40 * millisecond}}, {{}}) == "gc_collect_p50:better");
}

TEST_CASE("a change must exceed both 20% and its floor, whatever the lengths of the runs") {
  CHECK(changes_between({{}}, {{.seconds = 100}}).empty());
  CHECK(changes_between({{}}, {{.suspending = 9 * millisecond}}).empty());
  CHECK(changes_between({{.collecting = 100 * millisecond}}, {{.collecting = 118 * millisecond}}).empty());
  CHECK(changes_between({{.collecting = 100 * millisecond}}, {{.collecting = 122 * millisecond}}) ==
        "gc_collect_p50:worse");
}

TEST_CASE("runs with no measure in common do not pass the gate") {
  const TempDir folder;
  MadeTrace samples;
  samples.cpu(second, 1, millisecond, {"Shop.Orders.Place"});
  const Outcome gate = eventpiped({"report", samples.save(folder / "cpu.nettrace"), "--baseline",
                                   save_run(folder, {}), "--fail-on-regression"});
  CHECK(gate.status == 1);
  CHECK(contains(gate.errors, "no measure in common"));
}

TEST_CASE("processes pair by name, or directly, and several runs give medians") {
  const MadeRun slow{.pid = 3, .collecting = 50 * millisecond};
  CHECK(changes_between({{.name = "Old"}}, {slow}) == "gc_collect_p50:worse");
  CHECK(changes_between({{}}, {{.pid = 1}, {.pid = 2}, slow}).empty());
  CHECK(changes_between({{}, {.name = "Api", .pid = 2, .collecting = 50 * millisecond}}, {slow}) ==
        "gc_collect_p50:worse");

  const TempDir old_runs;
  const TempDir new_runs;
  save_run(old_runs, {.name = "A", .pid = 1});
  save_run(old_runs, {.name = "B", .pid = 2});
  const Outcome gate =
      eventpiped({"report", save_run(new_runs, {}), "--baseline", old_runs.path(), "--fail-on-regression"});
  CHECK(gate.status == 1);
  CHECK(contains(gate.errors, "nothing to compare"));
}

}  // namespace ep::test
