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

}  // namespace ep::test
