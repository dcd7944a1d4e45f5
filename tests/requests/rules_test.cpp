// Requests with exact times, which a real app on a busy machine cannot give.
#include "analysis/events/requests.hpp"
#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {
namespace {

using analysis::Call;

// Each request takes 10 ms, and then waits for two calls in parallel.
void serve(MadeTrace& trace, int from_second, int until_second, Nanos call_length) {
  for (Nanos at = from_second * second; at < until_second * second; at += second / 2) {
    const std::string id = std::to_string(at);
    for (int i = 0; i < 2 && call_length > 0; ++i)
      trace.add(analysis::encode(Call{Call::Kind::http, "10.0.0.7:8080", call_length, false, id}), at, 1);
    trace.add(
        analysis::encode(analysis::Request{"GET /orders/{id}", 200, call_length + 10 * millisecond, id}), at,
        1);
  }
}

std::string served(const TempDir& folder, Nanos first_calls, Nanos later_calls) {
  MadeTrace trace;
  serve(trace, 1, 11, first_calls);
  serve(trace, 11, 31, later_calls);
  return trace.save(folder / fmt::format("{}-{}.nettrace", first_calls, later_calls));
}

}  // namespace

TEST_CASE("a route that got slow names its dependency, and parallel calls count once") {
  const TempDir folder;
  const Json process = process_in({served(folder, 2 * millisecond, 830 * millisecond)});
  REQUIRE(kinds_of(process) == "slow_dependency");
  CHECK(process["findings"][0]["text"] ==
        "GET /orders/{id} went from 12ms to 840ms; 99% of it waits for 10.0.0.7:8080.");
  const Json route = process["requests"][0];
  CHECK(route["duration_ms"]["count"] == 60);
  CHECK(route["calls"][0]["per_request"] == 2);
  CHECK(route["calls"][0]["share"].get<double>() + route["remainder_share"].get<double>() ==
        Approx(1).margin(0.002));
  CHECK(route["slowest"][0]["calls"].size() == 2);
}

TEST_CASE("a dependency that is slow from the start is named, and one that is a little slow is not") {
  const TempDir folder;
  const Json slow = process_in({served(folder, 490 * millisecond, 490 * millisecond)});
  REQUIRE(kinds_of(slow) == "slow_dependency");
  CHECK(slow["findings"][0]["text"] == "GET /orders/{id} takes 500ms; 98% of it waits for 10.0.0.7:8080.");
  CHECK(kinds_of(process_in({served(folder, 120 * millisecond, 120 * millisecond)})).empty());
}

TEST_CASE("a route that got slow without a call says so") {
  const TempDir folder;
  MadeTrace trace;
  serve(trace, 1, 11, 0);
  for (Nanos at = 11 * second; at < 31 * second; at += second / 2)
    trace.add(analysis::encode(analysis::Request{"GET /orders/{id}", 200, 400 * millisecond, ""}), at, 1);
  CHECK(kinds_of(process_in({trace.save(folder / "own.nettrace")})) == "slow_route");
}

TEST_CASE("a baseline compares routes") {
  const TempDir folder;
  const Outcome outcome = eventpiped({"report", served(folder, 90 * millisecond, 90 * millisecond),
                                      "--baseline", served(folder, 0, 0), "--format", "json"});
  const Json changes = Json::parse(outcome.output)["baseline"]["comparisons"][0]["changes"];
  CHECK(row_with(changes, "label", "GET /orders/{id}, median")["verdict"] == "worse");
}

}  // namespace ep::test
