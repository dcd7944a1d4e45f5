#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {
namespace {

// One exception in each tenth of a second.
MadeTrace throwing(const std::string& policy, int first, int last, Nanos skew = 0,
                   const MadeTrace::Methods& stack = {}) {
  MadeTrace trace("Shop", policy);
  for (int tenth = first; tenth <= last; ++tenth)
    trace.exception(tenth * (100 * millisecond) + skew, "Oops", stack);
  return trace;
}

}  // namespace

TEST_CASE("segments, parallel recordings, a dump and another tool's trace count each event once") {
  if (!require_runtime() || !require_tool("dotnet-trace")) return;
  Daemon daemon(R"(
sinks:
  disk: {type: file, directory: '${TRACES}', rotate: {age: 1s}}
  box: {type: ring, directory: '${TRACES}/dumps'}
policies:
  plain: {presets: [exceptions, gc], sinks: [disk, box]}
  deep: {presets: [exceptions], stacks: true, sinks: [disk]}
)");
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("plain");
  daemon.wait_for("deep");
  int rounds = 0;
  const auto work = [&] {
    target.command("throw count=50");
    target.command("gc");
    ++rounds;
    sleep_for(200 * millisecond);
  };
  work();
  record_with_dotnet_trace(target, daemon.folder() / "other.nettrace",
                           {"--providers", "Microsoft-Windows-DotNETRuntime:0x8001:4"}, work);
  REQUIRE(daemon.command({"dump"}).status == 0);
  REQUIRE(wait_until([&] {
    work();
    return daemon.files("deep").size() >= 2;
  }));
  REQUIRE(daemon.stop() == 0);

  const Json process = process_in({daemon.traces(), daemon.folder() / "other.nettrace"});
  CHECK(process["files"] >= 6);
  const Json thrown = row_with(process["exceptions"], "type", "System.InvalidOperationException");
  CHECK(thrown["count"] == 50 * rounds);
  CHECK(thrown["method"] == "Target.Threads.Fail");
  CHECK(row_with(process["gc"]["reasons"], "name", "induced")["count"] == rounds);
  CHECK(process["gc"]["pause_ms"]["count"] == process["gc"]["collections"]);
}

TEST_CASE("recordings that stamp an event differently count it once, at their edges too") {
  const Nanos skew = GENERATE(-40 * microsecond, Nanos{0}, 40 * microsecond);
  const TempDir folder;
  throwing("plain", 0, 49).save(folder / "plain-1.nettrace", nettrace::Ending::continued);
  throwing("plain", 50, 99).save(folder / "plain-2.nettrace");
  throwing("plain", 50, 99).save(folder / "copy.nettrace");
  throwing("plain", 40, 109).save(folder / "dump.nettrace", nettrace::Ending::stopped, "asked for");
  throwing("deep", 30, 89, skew, {"Shop.Orders.Place"}).save(folder / "deep.nettrace");

  const Json process = process_in({folder.path()});
  CHECK(process["exceptions"][0]["count"] == 110);
  CHECK(process["exceptions"][0]["method"] == "Shop.Orders.Place");
  CHECK(process["events"] == 110);
  CHECK(process_in({folder.path(), "--since", "+1950ms", "--until", "+4950ms"})["exception_count"] == 30);

  const Outcome profile = eventpiped({"convert", folder.path(), "--to", "folded"});
  CHECK(profile.output == "Oops 50\nShop.Orders.Place;Oops 60\n");
  CHECK(contains(eventpiped({"convert", folder.path(), "--to", "nettrace"}).errors, "every copy is kept"));
}

TEST_CASE("another recording speaks for the time in which the best one was throttled") {
  const TempDir folder;
  throwing("plain", 0, 99).save(folder / "plain.nettrace");
  MadeTrace deep = throwing("deep", 0, 9, 0, {"Shop.Orders.Place"});
  deep.gap({nettrace::GapReason::throttled, 0, 8 * second});
  for (int tenth = 90; tenth <= 99; ++tenth)
    deep.exception(tenth * (100 * millisecond), "Oops", {"Shop.Orders.Place"});
  deep.save(folder / "deep.nettrace");
  CHECK(process_in({folder.path()})["exception_count"] == 100);
}

TEST_CASE("a wait goes on into a segment that begins just after its own ends, or just before") {
  const Nanos next_begins = second + GENERATE(500 * microsecond, Nanos{0}, -5 * millisecond);
  const TempDir folder;
  MadeTrace first;
  first.lock_start(0, 7, {"Shop.Cache.Get"});
  first.exception(second + 100 * microsecond, "Oops");
  first.save(folder / "locks-1.nettrace", nettrace::Ending::continued);
  MadeTrace next;
  next.exception(next_begins + 100 * microsecond, "Oops");
  next.lock_stop(minute, 7);
  next.save(folder / "locks-2.nettrace");
  const Json process = process_in({folder.path()});
  CHECK(process["lock_wait_ms"]["total"] == 60'000);
  CHECK(process["exception_count"] == 2);
}

TEST_CASE("two sinks that share a folder count an event once, though their files are numbered in a row") {
  const TempDir folder;
  throwing("plain", 0, 49).save(folder / "plain-1.nettrace", nettrace::Ending::continued);
  const auto [first, last] = GENERATE(std::pair(1, 50), std::pair(20, 199));
  throwing("plain", first, last).save(folder / "plain-2.nettrace", nettrace::Ending::continued);
  CHECK(process_in({folder.path()})["exception_count"] == last + 1);
}

TEST_CASE("a dump supplies what a file of the same policy had to drop") {
  const TempDir folder;
  MadeTrace file = throwing("plain", 0, 9);
  file.gap({nettrace::GapReason::queue_full, 80, 0});
  for (int tenth = 90; tenth <= 99; ++tenth) file.exception(tenth * (100 * millisecond), "Oops");
  file.save(folder / "plain.nettrace");
  throwing("plain", 5, 94).save(folder / "dump.nettrace", nettrace::Ending::stopped, "asked for");
  CHECK(process_in({folder.path()})["exception_count"] == 100);
}

TEST_CASE("a wait that began before the range counts for its part in it") {
  const TempDir folder;
  MadeTrace locks;
  locks.exception(0, "Oops");
  locks.lock_start(5 * second, 7, {"Shop.Cache.Get"});
  locks.lock_stop(25 * second, 7, 20 * second);
  CHECK(process_in({locks.save(folder / "a.nettrace"), "--since", "+10s"})["lock_wait_ms"]["total"] ==
        15'000);
}

TEST_CASE("joining keeps the names of threads that have no stacks") {
  const TempDir folder;
  folder.shared_folder("in");
  MadeTrace first = throwing("plain", 0, 9);
  first.name_thread(1, "importer");
  first.save(folder / "in/1.nettrace", nettrace::Ending::continued);
  throwing("plain", 10, 19).save(folder / "in/2.nettrace");
  run_ok({eventpiped_path(), "convert", folder / "in", "--to", "nettrace", "-o", folder / "one.nettrace"});
  CHECK(
      contains(run_ok({eventpiped_path(), "convert", folder / "one.nettrace", "--to", "jsonl"}), "importer"));
}

TEST_CASE("a wait goes on into the next segment, but not across a gap or into another run") {
  const TempDir folder;
  const auto wait_ms = [&](nettrace::Ending first_ending, bool with_gap) {
    MadeTrace first;
    first.lock_start(0, 7, {"Shop.Cache.Get"});
    first.exception(second, "Oops");
    first.save(folder / "1.nettrace", first_ending);
    MadeTrace next;
    if (with_gap) next.gap({nettrace::GapReason::throttled, 0, 5 * second});
    next.lock_stop(minute, 7);
    next.save(folder / "2.nettrace");
    return process_in({folder.path()})["lock_wait_ms"]["total"];
  };
  CHECK(wait_ms(nettrace::Ending::continued, false) == 60'000);
  CHECK(wait_ms(nettrace::Ending::stopped, false) == 1000);
  CHECK(wait_ms(nettrace::Ending::continued, true) == 0);
  CHECK(kinds_of(process_in({folder.path()})) == "lost_events");
}

TEST_CASE("a short recording's rates are not diluted by a long one beside it") {
  const TempDir folder;
  MadeTrace collections("Shop", "gc");
  for (int at = 0; at < 30; ++at)
    collections.collection(at * (500 * millisecond), millisecond, 150 * millisecond);
  collections.save(folder / "gc.nettrace");
  MadeTrace samples("Shop", "cpu");
  for (const Nanos at : {second, hour}) samples.cpu(at, 1, millisecond, {"Shop.Orders.Place"});
  samples.save(folder / "cpu.nettrace");
  CHECK(kinds_of(process_in({folder.path()})) == "long_gc_pause");
}

TEST_CASE("a lock that is never released is found") {
  const TempDir folder;
  MadeTrace locks("Shop", "locks");
  locks.name_thread(8, "importer");
  locks.lock_start(0, 7, {"System.Threading.Monitor.Enter", "Shop.Cache.Get"}, 8);
  locks.save(folder / "locks.nettrace", nettrace::Ending::process_vanished);
  throwing("other", 0, 200).save(folder / "other.nettrace");
  const Json finding = process_in({folder.path()})["findings"].at(0);
  CHECK(finding["text"] ==
        "Threads waited 20s for a lock in Shop.Cache.Get: 1 wait, the longest 20s, held longest by thread 8 "
        "(importer).");
}

TEST_CASE("a real deadlock shows in an open file, a dump and a stopped recording, rotated or not") {
  if (!require_runtime()) return;
  Daemon daemon(R"(
sinks:
  open: {type: file, directory: '${TRACES}/open'}
  rotated: {type: file, directory: '${TRACES}/rotated', rotate: {age: 1s}}
  box: {type: ring, directory: '${TRACES}/dumps'}
policies:
  locks: {presets: [contention], sinks: [open, rotated, box]}
  pulse: {presets: [counters], sinks: [open]}
)");
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("locks");
  daemon.wait_for_events("pulse", 1);
  target.command("background convoy threads=2 rounds=1 hold=600000");
  daemon.wait_for_events("locks", 1);
  const auto waited_ms = [&](const std::string& folder) {
    return process_in({daemon.traces() + "/" + folder})["lock_wait_ms"]["max"].get<double>();
  };
  REQUIRE(wait_until([&] { return waited_ms("open") > 1500; }));
  REQUIRE(daemon.command({"dump"}).status == 0);
  CHECK(waited_ms("dumps") > 1500);
  REQUIRE(daemon.stop() == 0);
  CHECK(waited_ms("open") > 3500);
  CHECK(waited_ms("rotated") > 3500);
}

}  // namespace ep::test
