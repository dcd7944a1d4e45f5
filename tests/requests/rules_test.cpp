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

TEST_CASE("a route's time is divided among its call, a pause, a lock, the CPU and the rest") {
  const TempDir folder;
  const MadeTrace::Methods in_server{
      "Shop.Cart.Add",
      "Microsoft.AspNetCore.Server.Kestrel.Core.Internal.Http.HttpProtocol+<ProcessRequests>d__1.MoveNext"};
  const auto at = [](Nanos milliseconds) { return second + milliseconds * millisecond; };
  MadeTrace trace;
  trace.add(analysis::encode(analysis::Request{"GET /earlier", 200, 0, "0"}), at(-1), 1);
  // The request begins on thread 1, which begins another one after 200 ms.
  trace.lock_start(at(10), 1, in_server);
  trace.lock_stop(at(110), 1);
  trace.cpu(at(120), 1, 10 * millisecond, in_server);
  trace.cpu(at(210), 1, 10 * millisecond, in_server);
  trace.collection(at(450), 0, 20 * millisecond);  // during the call
  trace.add(analysis::encode(Call{Call::Kind::http, "a:1", 300 * millisecond, false, "1"}), at(500), 2);
  trace.cpu(at(510), 2, 10 * millisecond, {"Shop.Cart.Parse"});
  trace.collection(at(600), 0, 50 * millisecond);
  trace.cpu(at(700), 2, 10 * millisecond, {"Shop.Cleaner.Run"});
  trace.cpu(at(800), 3, 10 * millisecond, {"Shop.Cleaner.Run"});
  trace.cpu(at(990), 3, 10 * millisecond, {"Shop.Cart.Render"});
  trace.cpu(at(995), 4, 10 * millisecond, {"Shop.Cleaner.Run"});
  trace.add(analysis::encode(analysis::Request{"GET /cart", 200, second, "1", 1, 200 * millisecond}),
            at(1000), 3);

  const std::string path = trace.save(folder / "parts.nettrace");
  const Json route = row_with(process_in({path})["requests"], "route", "GET /cart");
  CHECK(route["calls"][0]["share"] == 0.3);
  CHECK(route["lock_share"] == 0.1);
  CHECK(route["gc_share"] == 0.05);
  CHECK(route["cpu_share"] == 0.03);
  CHECK(route["pool_share"] == 0);
  CHECK(route["remainder_share"] == 0.52);
  CHECK(contains(eventpiped({"report", path}).output, "% CPU, 10% locks, 5"));
}

TEST_CASE("a route that waits for the thread pool says so") {
  const TempDir folder;
  MadeTrace trace;
  for (Nanos at = second; at < 31 * second; at += second) {
    const bool is_troubled = at > 11 * second;
    trace.counter(at, "threadpool-queue-length", is_troubled ? 30 : 0, "Mean");
    trace.counter(at, "threadpool-completed-items-count", 100);
    trace.add(analysis::encode(analysis::Request{"GET /a", 200, (is_troubled ? 400 : 10) * millisecond, ""}),
              at, 1);
  }
  CHECK(process_in({trace.save(folder / "pool.nettrace")})["findings"].at(0)["text"] ==
        "GET /a went from 10ms to 400ms; about 75% of it waits for the thread pool.");
}

TEST_CASE("a pool is called exhausted only if requests wait for connections that they then get") {
  const TempDir folder;
  const auto findings = [&](const Call& call, int seconds) {
    MadeTrace trace;
    for (Nanos at = second; at < (1 + seconds) * second; at += second / 4) {
      Call own = call;
      own.trace_id = std::to_string(at);
      trace.add(analysis::encode(own), at, 1);
      trace.add(analysis::encode(analysis::Request{"GET /a", 200, 500 * millisecond, own.trace_id}), at, 1);
    }
    return kinds_of(process_in({trace.save(folder / "pool.nettrace")}));
  };
  const std::string target(analysis::connection_target);
  CHECK(findings({Call::Kind::connection, target, 490 * millisecond}, 10) == "connection_pool");
  CHECK(findings({Call::Kind::connection, target, 490 * millisecond}, 3).empty());
  CHECK(findings({Call::Kind::connection, target, 490 * millisecond, true}, 10) == "slow_dependency");
  CHECK(findings({Call::Kind::db, "SELECT ?", 50 * millisecond, false, "", true}, 10) == "connection_pool");
  CHECK(findings({Call::Kind::db, "SELECT ?", 50 * millisecond}, 10).empty());
}

TEST_CASE("a baseline compares routes") {
  const TempDir folder;
  const Outcome outcome = eventpiped({"report", served(folder, 90 * millisecond, 90 * millisecond),
                                      "--baseline", served(folder, 0, 0), "--format", "json"});
  const Json changes = Json::parse(outcome.output)["baseline"]["comparisons"][0]["changes"];
  CHECK(row_with(changes, "label", "GET /orders/{id}, median")["verdict"] == "worse");
}

}  // namespace ep::test
