// Many processes in one report.
#include "analysis/report/views.hpp"
#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {
namespace {

struct MadeReplica {
  uint32_t pid = 0;
  Nanos quoting = 0;  // of each second
  Nanos start = 0;
  Nanos length = 30 * second;
  std::string name = "Shop";
};

void save_replicas(const TempDir& folder, const std::vector<MadeReplica>& replicas) {
  for (const MadeReplica& replica : replicas) {
    MadeTrace trace(replica.name, "all", replica.pid);
    for (Nanos at = replica.start; at < replica.start + replica.length; at += second) {
      trace.cpu(at, 1, 100 * millisecond, {"Shop.Json.Parse", "Shop.Api.Post"});
      if (replica.quoting > 0) trace.cpu(at, 2, replica.quoting, {"Shop.Prices.Quote", "Shop.Api.Get"});
      trace.exception(at, "Shop.NotFound", {"Shop.Stock.Find"});
    }
    trace.save(folder / fmt::format("{}.nettrace", replica.pid));
  }
}

std::vector<uint32_t> odd_pids_of(const std::vector<MadeReplica>& replicas) {
  const TempDir folder;
  save_replicas(folder, replicas);
  const Json report = report_of({folder.path()});
  std::vector<uint32_t> pids;
  for (const Json& process : report["processes"]) {
    if (contains(kinds_of(process), "odd_replica")) pids.push_back(process["pid"]);
  }
  return pids;
}

constexpr Nanos much_quoting = 800 * millisecond;

}  // namespace

TEST_CASE("replicas merge into one view, and the one that differs comes first with its culprit") {
  const TempDir folder;
  save_replicas(folder, {{1}, {2}, {3, much_quoting}, {4}, {.pid = 5, .name = "Mailer"}});
  const Json report = report_of({folder.path()});
  REQUIRE(report["processes"].size() == 5);
  const Json& odd = report["processes"][0];
  CHECK(odd["pid"] == 3);
  REQUIRE(kinds_of(odd) == "odd_replica");
  CHECK(odd["findings"][0]["culprit"] == "Shop.Prices.Quote");
  CHECK(contains(odd["findings"][0]["text"].get<std::string>(), "in the 3 others"));
  CHECK(kinds_of(report["processes"][1]).empty());

  REQUIRE(report["services"].size() == 1);
  const Json& shop = report["services"][0];
  CHECK(shop["processes"] == 4);
  CHECK(shop["findings"].at(0)["pid"] == 3);
  CHECK(row_with(shop["own_methods"], "display", "Shop.Json.Parse")["self_ms"] == 4 * 30 * 100);
  CHECK(row_with(shop["exceptions"], "display", "Shop.Stock.Find")["count"] == 4 * 30);
  const Json cpu = row_with(shop["measures"], "measure", "cpu");
  CHECK(cpu["median"].get<double>() == Approx(0.1).margin(0.01));
  CHECK(cpu["max"].get<double>() == Approx(0.9).margin(0.05));
  CHECK(
      run_ok({eventpiped_path(), "report", folder.path()}).starts_with("== Shop: 4 processes together ==\n"));
}

TEST_CASE("a replica is odd only beside two others that ran at the same time, and by a wide margin") {
  CHECK(odd_pids_of({{1}, {2, much_quoting}}).empty());
  CHECK(odd_pids_of({{1}, {2}, {3, 200 * millisecond}}).empty());
  CHECK(odd_pids_of({{1}, {2, much_quoting}, {3, much_quoting}}).empty());
  CHECK(odd_pids_of({{1}, {2}, {3, much_quoting, minute}}).empty());
  CHECK(odd_pids_of({{1}, {2}, {3, much_quoting, 18 * second, 12 * second}}).empty());
  CHECK(odd_pids_of({{1}, {2}, {3}, {4}, {5, much_quoting}, {6, much_quoting}}).size() == 2);
}

TEST_CASE("a report is the same whether its processes are kept or read a second time") {
  const TempDir folder;
  save_replicas(folder, {{1}, {2}, {3, much_quoting}});
  const auto traces = analysis::find_traces({folder.path()});
  REQUIRE(traces);
  const auto written_with = [&](size_t cache_bytes) {
    report::Fleet fleet(*traces, {}, report::Fleet::Use::report, cache_bytes);
    REQUIRE(fleet.read());
    CHECK((*fleet.report(1) == *fleet.report(1)) == (cache_bytes > 0));
    std::string all;
    for (const auto view : {report::write_text, report::write_json, report::write_page}) {
      REQUIRE(view({fleet}, [&](std::string_view text) {
        all += text;
        return true;
      }));
    }
    return all;
  };
  const bool is_same = written_with(0) == written_with(SIZE_MAX);
  CHECK(is_same);
}

}  // namespace ep::test
