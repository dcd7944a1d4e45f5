// Figures that are easy to get wrong without noticing.
#include <fcntl.h>
#include <sys/file.h>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {
namespace {

std::string text_in(const Json& rows, const std::string& key, const std::string& value) {
  return row_with(rows, key, value).at("text");
}

void save_counter(const TempDir& folder, const std::string& name, double each_second) {
  MadeTrace counters("Shop", "light");
  counters.counter(0, "cpu-usage", 0);
  for (int at = 1; at <= 20; ++at) counters.counter(at * second, name, each_second);
  counters.save(folder / "light.nettrace");
}

}  // namespace

TEST_CASE("a throttled storm gets its size from the counters, and its gap names the policy") {
  const TempDir folder;
  save_counter(folder, "exception-count", 50'000);
  CHECK(text_in(process_in({folder.path()})["findings"], "kind", "exception_storm") ==
        "1,000,000 exceptions were thrown, up to 50,000 in one second; their types were not recorded.");

  MadeTrace deep("Shop", "deep");
  for (int at = 0; at < 300; ++at) deep.exception(at * millisecond, "Oops", {"Shop.Cart.Add"});
  deep.gap({nettrace::GapReason::throttled, 0, 19 * second});
  deep.exception(20 * second, "Oops", {"Shop.Cart.Add"});
  deep.save(folder / "deep.nettrace");
  const Json process = process_in({folder.path()});
  CHECK(process["exception_count"] == 1'000'000);
  CHECK(process["recorded_exception_count"] == 301);
  CHECK(contains(text_in(process["findings"], "kind", "exception_storm"),
                 "of the 301 that were recorded, 301 were Oops, chiefly in Shop.Cart.Add"));
  CHECK(text_in(process["findings"], "kind", "lost_events") ==
        "The trace is incomplete: the policy deep was off for 19s (throttled; its commonest event is "
        "ExceptionThrown); it has 301 of the 1,000,000 throws that the runtime counted.");
}

TEST_CASE("lock waits are rated over the time that was recorded, and the counter alone finds a storm") {
  const TempDir folder;
  save_counter(folder, "monitor-lock-contention-count", 4000);
  CHECK(text_in(process_in({folder.path()})["findings"], "kind", "hot_lock") ==
        "Threads waited for locks 80,000 times, up to 4,000 in one second; no wait was recorded.");

  MadeTrace deep("Shop", "deep");
  for (int tenth = 0; tenth < 20; ++tenth) {
    deep.lock_start(tenth * (100 * millisecond), 7, {"Shop.Cache.Get"});
    deep.lock_stop((tenth + 1) * (100 * millisecond), 7);
  }
  deep.gap({nettrace::GapReason::throttled, 0, 18 * second});
  deep.exception(20 * second, "Oops");
  deep.save(folder / "deep.nettrace");
  const Json finding = row_with(process_in({folder.path()})["findings"], "kind", "hot_lock");
  CHECK(glob_match("*80,000 times*lock events cover 2s of the trace*Shop.Cache.Get*",
                   finding["text"].get<std::string>()));
  CHECK(contains(finding["meaning"].get<std::string>(), "On average 1.0 threads"));
}

TEST_CASE("a partial file counts as still recording only while its writer holds it") {
  const TempDir folder;
  save_counter(folder, "cpu-usage", 0);
  MadeTrace deep("Shop", "deep");
  for (int tenth = 0; tenth < 120; ++tenth) {
    deep.lock_start(tenth * (100 * millisecond), 7, {"Shop.Cache.Get"});
    deep.lock_stop((tenth + 1) * (100 * millisecond), 7);
  }
  const std::string path = deep.save(folder / "deep.nettrace.partial");
  std::string bytes = read_text(path);
  bytes.pop_back();  // the end tag
  write_text(path, bytes);
  const auto meaning = [&] {
    return row_with(process_in({folder.path()})["findings"], "kind", "hot_lock")["meaning"]
        .get<std::string>();
  };
  // The waits fill the 12 s of the file. An open file would have gone on until 2 s before the end.
  CHECK(contains(meaning(), "On average 1.0 threads"));
  const auto writer = open_file(path, O_RDONLY);
  REQUIRE(flock(writer->get(), LOCK_EX) == 0);
  CHECK(contains(meaning(), "On average 0.67 threads"));
}

TEST_CASE("starvation is not put down to a bystander's lock, nor found in a pool with room", "[planted]") {
  if (!require_runtime()) return;
  const TempDir folder;
  record_commands(folder / "tight.nettrace", {"thread-pool", "contention"},
                  {"brush-lock", "starve seconds=2"});
  const Json tight = process_in({folder / "tight.nettrace"});
  CHECK(tight["contention"].size() >= 1);
  CHECK(contains(text_in(tight["findings"], "kind", "thread_pool_starvation"),
                 "the blocking call was not recorded"));

  record_commands(folder / "roomy.nettrace", {"thread-pool"},
                  {"min-workers count=300", "starve seconds=0.5 items=16"});
  const Json roomy = process_in({folder / "roomy.nettrace"});
  CHECK(kinds_of(roomy).empty());
  CHECK(roomy["thread_pool"]["peak_workers"] < 50);
}

TEST_CASE("a rethrow is counted apart, and a cut stack is marked in every output", "[planted]") {
  const int runtime = GENERATE(8, 10);
  if (!require_runtime(runtime)) return;
  const TempDir folder;
  const std::string path = folder / "a.nettrace";
  record_commands(
      path, {"exceptions"},
      {"throw-through count=30", "throw-stored count=4", "throw-deep depth=200", "throw-deep depth=5"},
      runtime);
  const Json process = process_in({path});
  const Json relayed = row_with(process["exceptions"], "type", "System.FormatException");
  CHECK(relayed["count"] == 30);
  CHECK(relayed["rethrows"] >= 60);  // not every runtime raises an event for `throw;`
  CHECK(relayed["method"] == "Target.Figures.Reject");
  CHECK(row_with(process["exceptions"], "type", "System.IO.EndOfStreamException")["count"] == 4);

  CHECK(process["cut_stacks"] == 1);
  CHECK(contains(text_in(process["caveats"], "section", "stacks"), "100 frames"));
  const auto lines_like = [&](const char* format, const char* glob) {
    return std::ranges::count_if(lines_of(run_ok({eventpiped_path(), "convert", path, "--to", format})),
                                 [&](const std::string& line) { return glob_match(glob, line); });
  };
  CHECK(lines_like("folded", "*Figures.Reject*;System.FormatException 30") == 1);
  CHECK(lines_like("folded", "(outer frames cut);Target.Figures.Descend;*OverflowException 1") == 1);
  CHECK(lines_like("folded", "Target.Program.Main;*OverflowException 1") == 1);
  CHECK(lines_like("jsonl", "*Descend\",\"(outer frames cut)\"]*") == 1);
}

TEST_CASE("ticks of mixed sizes come with a caveat, and allocation samples give the true shares",
          "[planted]") {
  if (!require_runtime()) return;
  const TempDir folder;
  record_commands(folder / "ticks.nettrace", {"allocations"}, {"allocate-mixed rounds=2000"});
  CHECK(contains(text_in(process_in({folder / "ticks.nettrace"})["caveats"], "section", "allocations"),
                 "allocationsampling"));

  Daemon daemon(R"(
sinks: {disk: {type: file, directory: '${TRACES}'}}
policies:
  sampled:
    providers: [{name: Microsoft-Windows-DotNETRuntime, keywords: [allocationsampling], level: informational}]
    stacks: true
    sinks: [disk]
)");
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("sampled");
  target.command("allocate-mixed rounds=8000");
  REQUIRE(daemon.stop() == 0);
  const Json process = process_in({daemon.traces()});
  const auto bytes_in = [&](const char* method) {
    return row_with(process["allocations"]["sites"], "method", method)["bytes"].get<double>();
  };
  CHECK(bytes_in("Target.Figures.Crumbs") == Approx(8000 * 25e3).epsilon(0.15));
  CHECK(bytes_in("Target.Figures.Slab") == Approx(8000 * 75e3).epsilon(0.15));
  CHECK(process["caveats"].empty());
}

TEST_CASE("long names that differ at their end or in their middle stay apart") {
  const TempDir folder;
  const std::string half(400, 'x');
  MadeTrace trace;
  trace.cpu(second, 1, 30 * millisecond, {"Shop.Table[" + half + "A" + half + "].Load"});
  trace.cpu(second, 1, 20 * millisecond, {"Shop.Table[" + half + "A" + half + "].Save"});
  trace.cpu(second, 1, 10 * millisecond, {"Shop.Table[" + half + "B" + half + "].Save"});
  const Json methods = process_in({trace.save(folder / "a.nettrace")})["cpu"]["methods"];
  REQUIRE(methods.size() == 3);
  CHECK(glob_match("Shop.Table[x*...*x].Load", methods[0]["method"].get<std::string>()));
  CHECK(methods[0]["method"].get<std::string>().size() <= 300);
}

TEST_CASE("an open file is not cut short, until its daemon is killed") {
  if (!require_runtime()) return;
  Daemon daemon(
      "sinks: {disk: {type: file, directory: '${TRACES}'}}\npolicies: {throws: {presets: [exceptions], "
      "sinks: [disk]}}");
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("throws");
  target.command("throw");
  REQUIRE(
      wait_until([&] { return contains(eventpiped({"report", daemon.traces()}).output, "Exceptions: 1"); }));
  for (const char* command : {"report", "info"})
    CHECK(contains(eventpiped({command, daemon.traces()}).output, "still being written"));
  CHECK(process_in({daemon.traces()})["cut_files"] == 0);
  daemon.stop(9);
  CHECK(process_in({daemon.traces()})["cut_files"] == 1);
}

TEST_CASE("sampled waits are shown beside the events of waits") {
  const TempDir folder;
  MadeTrace trace;
  trace.wait(0, millisecond, 1, {"Shop.Queue.Take"});
  trace.wall(second, 2, second, {"System.Threading.Thread.Sleep", "Shop.Mail.Retry"});
  CHECK(glob_match("*Shop.Queue.Take*Where threads wait*1s  Shop.Mail.Retry*",
                   eventpiped({"report", trace.save(folder / "a.nettrace")}).output));
}

TEST_CASE("the thread groups' CPU times add up to the total") {
  const TempDir folder;
  MadeTrace trace;
  trace.lock_start(0, 1, {"Shop.Cache.Get"});
  for (uint64_t thread = 1; thread <= 130; ++thread)
    trace.cpu(second, thread, 10 * millisecond, {fmt::format("Shop.Job{}.Run", thread)});
  const Json process = process_in({trace.save(folder / "a.nettrace")});
  double sum = 0;
  for (const Json& group : process["thread_groups"]) sum += group["time_ms"]["cpu"].get<double>();
  CHECK(sum == 1300);
}

TEST_CASE("from .NET 11 a lock's owner is a managed thread id") {
  const auto holder = [](const std::string& runtime, uint64_t owner) {
    const TempDir folder;
    MadeTrace trace("Shop", "all", 100, runtime);
    trace.name_thread(4, "bystander");
    trace.name_thread(555, "importer");
    trace.thread_created(0, 4, 555);
    trace.lock_start(0, 7, {"Shop.Cache.Get"}, owner);
    trace.lock_stop(second, 7);
    return process_in({trace.save(folder / "a.nettrace")})["contention"][0]["holders"][0]["name"];
  };
  CHECK(holder("10.0.1", 4) == "thread 4 (bystander)");
  CHECK(holder("11.0.0", 4) == "thread 555 (importer)");
  CHECK(holder("11.0.0", 5) == "managed thread 5");
}

TEST_CASE("a Native AOT app is not told to turn on stacks") {
  const TempDir folder;
  MadeTrace trace;
  trace.counter(0, "methods-jitted-count", 0, "Mean");
  trace.exception(0, "Oops");
  const std::string advice =
      text_in(process_in({trace.save(folder / "a.nettrace")})["missing"], "section", "exceptions");
  CHECK(contains(advice, "Native AOT"));
  CHECK(!contains(advice, "stacks: true"));
}

TEST_CASE("more files can overlap than may be open at once") {
  const TempDir folder;
  for (int number = 0; number < 150; ++number) {
    MadeTrace trace("Shop", fmt::format("policy{}", number));
    // The last is longer than one read.
    const int events = number == 149 ? 4000 : 2;
    for (int at = 0; at < events; ++at)
      trace.exception(number + at * (second / (events - 1)), "Oops", {}, std::string(100, 'x'));
    trace.save(folder / fmt::format("{}.nettrace", number));
  }
  const auto limited = [&](const std::string& command) {
    return run_ok(
        {"sh", "-c", "ulimit -n 64 && exec \"$0\" " + command + " \"$1\"", eventpiped_path(), folder.path()});
  };
  CHECK(contains(limited("report"), "150 files"));
  CHECK(contains(limited("info"), "4298"));
  CHECK(std::ranges::count_if(lines_of(limited("convert --to jsonl")),
                              [](const std::string& line) { return contains(line, "Oops"); }) == 4298);
}

}  // namespace ep::test
