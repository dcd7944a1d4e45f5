// A real service with gRPC, SqlClient and OpenTelemetry.
#include "base/text.hpp"
#include "tests/requests/helpers.hpp"

namespace ep::test {
namespace {

struct Gateway : WebApp {
  // SqlClient refuses to connect without ICU.
  Gateway(const Daemon& daemon, const Arguments& arguments)
      : WebApp("gateway/release/Gateway.dll", daemon.tmpdir(), newest_runtime, arguments,
               {{"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "0"}}) {}

  void ask_until_heard(const Daemon& daemon) {
    const int64_t before = daemon.wait_for("web").events;
    REQUIRE(wait_until([&] {
      command("get /price");
      return daemon.wait_for("web").events > before + 3;
    }));
  }
};

}  // namespace

TEST_CASE("gRPC methods are routes with their errors, and SqlClient's statements are calls", "[gateway]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file("  web: {presets: [requests, exceptions], stacks: true, sinks: [disk]}\n"));
  Gateway site(daemon, {});
  site.ask_until_heard(daemon);
  CHECK(site.command("grpc 5 4") == "NotFound");
  CHECK(site.command("grpc 14 3") == "Unavailable");
  CHECK(site.command("grpc 2 12") == "Unknown");
  for (const char* line : {"grpc 0 5", "get /invoices 3", "get /unopened"}) site.command(line);
  const Json process = wait_for_report(
      daemon, [](const Json& report) { return contains(report["requests"].dump(), "/unopened"); });
  finish(daemon);

  const Json reserve = row_with(process["requests"], "route", "POST /shop.Stock/Reserve");
  CHECK(reserve["duration_ms"]["count"] == 24);
  CHECK(reserve["errors"] == 15);
  CHECK(has_finding(process, "error_burst",
                    {"POST /shop.Stock/Reserve", "System.TimeoutException in Gateway.Stock.Reserve"}));

  const Json calls = row_with(process["requests"], "route", "GET /invoices")["calls"];
  const Json update = row_with(calls, "target", "UPDATE invoices SET note = N? WHERE id = ?");
  CHECK(update["per_request"] == 1);
  CHECK(update["errors"] == 0);
  CHECK(update["duration_ms"]["min"] >= 290);
  CHECK(row_with(calls, "kind", "connection")["duration_ms"]["count"] >= 2);
  CHECK(row_with(process["requests"], "route", "GET /unopened")["calls"].at(0)["errors"] == 1);
  check_no_secret_in(daemon);
}

TEST_CASE("an app with OpenTelemetry or gRPC samples and sends the same under the preset", "[gateway]") {
  const std::string sampler = GENERATE("a=b", "sampler=parent", "sampler=off");
  if (!require_runtime()) return;
  CAPTURE(sampler);
  Daemon daemon(policy_file("  web: {presets: [requests], start: trigger, duration: 10m, sinks: [disk]}\n"));
  Gateway site(daemon, {sampler});
  const auto headers = [&] {
    return join({site.command("relay none"), site.command("relay 00"), site.command("relay 01")}, "; ");
  };
  const std::string untraced = headers();
  CHECK(occurrences(untraced, "traceparent") == 6);
  CHECK(untraced.starts_with(sampler == "sampler=parent" ? "True" : "False"));
  REQUIRE(wait_until([&] { return daemon.command({"start", "web"}).status == 0; }));
  site.ask_until_heard(daemon);
  CHECK(headers() == untraced);
  site.command("grpc 13");
  site.command("get /price?key=query-secret");
  finish(daemon);

  const Json routes = process_in({daemon.traces()})["requests"];
  CHECK(row_with(routes, "route", "GET /relay")["calls"].size() == 2);
  CHECK(row_with(routes, "route", "POST /shop.Stock/Reserve")["errors"] == 1);
  check_no_secret_in(daemon);
}

}  // namespace ep::test
