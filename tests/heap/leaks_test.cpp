// What `heap` and `report` say of real heaps.
#include <regex>

#include "analysis/findings/analyze.hpp"
#include "tests/heap/helpers.hpp"

namespace ep::test {
namespace {

// From the lines "  size  count  type  [module]". A type may have several, by the size of its objects.
std::map<std::string, int64_t> counts_by_gcdump(const std::string& file) {
  const std::regex row(R"(^\s*[\d,]+\s+([\d,]+)\s+(Target\.\w+)\s.*)");
  std::map<std::string, int64_t> counts;
  for (const std::string& line : lines_of(run_ok({find_program("dotnet-gcdump"), "report", file}))) {
    std::smatch parts;
    if (!contains(line, "Target.") || !std::regex_match(line, parts, row)) continue;
    std::string digits = parts[1];
    std::erase(digits, ',');
    counts[parts[2]] += std::stoll(digits);
  }
  return counts;
}

}  // namespace

TEST_CASE("leaks of each shape are named, with exact counts and their holders", "[leaks]") {
  const int runtime = GENERATE(8, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  const Daemon no_daemon("", {.start = false});
  Target target({.runtime = runtime, .tmpdir = no_daemon.tmpdir()});
  CHECK(json_of(no_daemon, {"heap"}).at("findings").empty());

  for (const char* line : {"leak-list count=6000", "leak-map count=300", "leak-handlers count=2000",
                           "leak-timers count=1500", "leak-chain count=5000", "weak-and-dependent count=50",
                           "hold-on-stack", "leak-pins count=700", "leak-finalizers count=1200"})
    target.command(line);
  const nlohmann::json heap = json_of(no_daemon, {"heap"});
  CHECK(heap.at("complete") == true);
  const std::map<std::string, int> planted{{"Order", 6000},      {"Session", 300}, {"Subscriber", 2000},
                                           {"Poller", 1500},     {"Link", 5000},   {"Attached", 50},
                                           {"Unfinalized", 1200}};
  for (const auto& [type, count] : planted) CHECK(type_in(heap, "Target." + type).at("count") == count);
  CHECK(type_in(heap, "Target.Order").at("bytes") == 6000 * 24);
  CHECK(type_in(heap, "Target.Order").at("retained_bytes") == 6000 * (24 + 1024));
  CHECK(type_in(heap, "Target.Link").at("retained_bytes") == 5000 * 32);
  CHECK(type_in(heap, "Target.Owner").at("retained_bytes") == 2 * 24);

  CHECK(path_to(heap, "System.Byte[]") == "static: Orders > List<Order> > Target.Order > byte[]");
  CHECK(path_to(heap, "Target.Session") ==
        "static: Sessions > ConcurrentDictionary<int, Session> > Target.Session");
  CHECK(path_to(heap, "Target.Subscriber") ==
        "static: Prices > Target.Publisher > EventHandler > Target.Subscriber");
  CHECK(path_to(heap, "Target.Link") == "static: Chain > Target.Link");
  CHECK(path_to(heap, "Target.Attached") == "static: Keys > List<Key> > Target.Key > Target.Attached");
  CHECK(path_to(heap, "Target.Watched") == "static: OnlyOwner > Target.Owner > Target.Watched");
  CHECK(path_to(heap, "Target.Local") == "thread stack: thread stack > Target.Local");
  CHECK(path_to(heap, "Target.Unfinalized") == "finalizer queue: finalizer queue > Target.Unfinalized");

  const auto text_of = [&](const std::string& kind) {
    return finding_in(heap, kind).at("text").get<std::string>();
  };
  CHECK_CONTAINS(text_of("static_collection"), "6,000 Target.Order objects");
  CHECK_CONTAINS(text_of("static_collection"), "held by static Orders > List<Order>.");
  CHECK_CONTAINS(text_of("event_handler_leak"), "2,000 Target.Subscriber objects");
  CHECK_CONTAINS(text_of("undisposed_timers"), "1,500 Target.Poller objects");
  CHECK_CONTAINS(text_of("finalizer_queue"), "1,200 Target.Unfinalized objects");
  CHECK_CONTAINS(text_of("pinned_heap"), "mostly short[]");
  CHECK(heap.at("findings").size() == 5);
}

TEST_CASE("a fragmented heap is found", "[leaks]") {
  if (!require_runtime()) return;
  const Daemon no_daemon("", {.start = false});
  Target target({.tmpdir = no_daemon.tmpdir()});
  target.command("fragment count=400");
  CHECK_CONTAINS(finding_in(json_of(no_daemon, {"heap"}), "fragmented_heap").dump(), "lie free between");
}

TEST_CASE("a baseline shows what grew, and a large collection that stays the same is no finding", "[leaks]") {
  if (!require_runtime()) return;
  const Daemon no_daemon("", {.start = false});
  Target target({.tmpdir = no_daemon.tmpdir(), .environment = {{"DOTNET_gcServer", "1"}}});
  const std::string first = no_daemon.folder() / "first.nettrace";
  const std::string later = no_daemon.folder() / "later.nettrace";
  target.command("leak-list count=6000");
  target.command("leak-map count=100");
  const Outcome text = no_daemon.command({"heap", "-o", first});
  CHECK_CONTAINS(text.output, "static Orders > List<Order> > Target.Order\n");

  target.command("leak-map count=800");
  const nlohmann::json heap = json_of(no_daemon, {"heap", "--baseline", first, "-o", later});
  CHECK(type_in(heap, "Target.Order").at("growth_bytes") == 0);
  CHECK(type_in(heap, "Target.Session").at("growth_bytes") == 800 * 24);
  CHECK(type_in(heap, "Target.Session").at("growth_retained_bytes") == 800 * (24 + 1024));
  CHECK(type_in(heap, "System.Byte[]").at("path").front() == "Orders");
  CHECK(type_in(heap, "System.Byte[]").at("growth_path").front() == "Sessions");
  REQUIRE(heap.at("findings").size() == 1);
  CHECK_CONTAINS(heap.at("findings")[0].dump(), "A static collection grows: 900 Target.Session objects");

  for (const Arguments& traces : {Arguments{first, later}, Arguments{later, "--baseline", first}}) {
    const nlohmann::json report = report_of(traces);
    CHECK(report.at("heap").at("types") == heap.at("types"));
    CHECK(finding_in(report, "static_collection").at("culprit") == "Target.Session");
    CHECK(report.at("gc").at("collections") == 0);
  }
}

TEST_CASE("growing memory is blamed on what grew between two snapshots, and asks for one if there is none",
          "[leaks]") {
  if (!require_runtime()) return;
  const Daemon no_daemon("", {.start = false});
  Target target({.tmpdir = no_daemon.tmpdir()});
  const std::string folder = no_daemon.folder().shared_folder("snapshots");
  for (const std::string leak : {"leak-list", "leak-map"}) {
    target.command(leak + (leak == "leak-list" ? " count=9000" : " count=3000"));
    REQUIRE(no_daemon.command({"heap", "-o", fmt::format("{}/{}.nettrace", folder, leak)}).status == 0);
  }
  const auto traces = analysis::find_traces({folder});
  REQUIRE(traces);
  report::Aggregates process = *report::aggregate({&traces->processes.at(0)}, {});

  // Two minutes of growth are made up, as a test cannot wait for them.
  process.start = process.end - 2 * minute;
  for (Nanos at = 0; at <= 120; ++at) {
    process.history.heap_after_gc.add(process.start + at * second, static_cast<double>((20 + at) << 20));
    process.history.collections.add(process.start + at * second, 1);
  }
  const auto growth = [&] {
    const report::Findings findings = report::diagnose(process).findings;
    const auto found = std::ranges::find(findings, "memory_growth", &report::Finding::kind);
    REQUIRE(found != findings.end());
    return *found;
  };
  CHECK(growth().culprit == "Target.Session");
  CHECK_CONTAINS(growth().text, "3,000 Target.Session objects");
  CHECK_CONTAINS(growth().text, "held by static Sessions > ConcurrentDictionary<int, Session>.");
  process.heap = nullptr;
  CHECK(growth().next == fmt::format("eventpiped heap -p {}", target.pid()));
}

TEST_CASE("dotnet-gcdump reads our file, and counts the same in it and in a snapshot of its own", "[judge]") {
  const int runtime = GENERATE(8, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime) || !require_tool("dotnet-gcdump")) return;
  const Daemon no_daemon("", {.start = false});
  Target target({.runtime = runtime, .tmpdir = no_daemon.tmpdir()});
  for (const char* line : {"leak-list count=3000", "leak-handlers count=700", "leak-chain count=9000"})
    target.command(line);
  const TempDir& folder = no_daemon.folder();
  const nlohmann::json heap = json_of(no_daemon, {"heap", "-o", folder / "ours.nettrace"});
  const std::string tool = find_program("dotnet-gcdump");
  run_ok({tool, "convert", folder / "ours.nettrace", "-o", folder / "converted.gcdump"});
  const std::map<std::string, int64_t> counts = counts_by_gcdump(folder / "converted.gcdump");
  CHECK(counts.size() >= 4);
  for (const auto& [type, count] : counts) CHECK(type_in(heap, type).at("count") == count);

  if (runtime != newest_runtime) return;
  run_ok({tool, "collect", "-p", std::to_string(target.pid()), "-o", folder / "theirs.gcdump"},
         {.environment = {{"TMPDIR", target.tmpdir()}}});
  CHECK(counts_by_gcdump(folder / "theirs.gcdump") == counts);
}

}  // namespace ep::test
