// A real service, with a second one and a real database behind it.
#include <csignal>

#include "base/text.hpp"
#include "tests/requests/helpers.hpp"

namespace ep::test {

TEST_CASE("a slow service, a slow statement, N+1 and errors are each named, and no secret is kept",
          "[causes]") {
  if (!require_runtime() || !require_postgres()) return;
  const Postgres database;
  Storefront upstream("", 10, {});
  Daemon daemon(policy_file(
      "  web: {presets: [requests, exceptions], stacks: true, logs: {Storefront: warning}, sinks: [disk]}\n"
      "  beside: {presets: [http], providers: [{name: Microsoft-Diagnostics-DiagnosticSource, keywords: "
      "0x802, "
      "arguments: {FilterAndPayloadSpecs: 'HttpHandlerDiagnosticListener/None'}}], sinks: [disk]}\n"));
  Storefront site(daemon.tmpdir(), 10, {"upstream=" + upstream.port(), database.argument()});
  wait_until_heard(daemon, site, "web");
  upstream.command("set delay 600");
  site.command("set failing 1");
  for (const char* load :
       {"/orders/# 5", "/stock 3", "/shelves 1", "/checkout/# 3", "/report 3", "/api/v1/customers/ada 1"})
    site.command(fmt::format("load {}", load));

  wait_for_report(daemon, [&](const Json& process) {
    return has_finding(process, "slow_dependency",
                       {"GET /orders/{id}", "waits for 127.0.0.1:" + upstream.port()}) &&
           has_finding(process, "slow_dependency", {"GET /stock", "SELECT pg_sleep(?), ?"}) &&
           has_finding(process, "n_plus_one", {"GET /shelves", "25 times"}) &&
           has_finding(process, "error_burst",
                       {"GET /checkout/{basket}", "System.TimeoutException", "Till.Charge"});
  });
  const Json measured = Json::parse(site.command("stop"));
  const Json process = wait_for_report(daemon, [&](const Json& report) {
    return row_with(report["requests"], "route", "GET /orders/{id}")["duration_ms"]["count"] ==
           measured["orders"]["count"];
  });
  finish(daemon);

  const Json orders = row_with(process["requests"], "route", "GET /orders/{id}");
  CHECK(orders["duration_ms"]["avg"].get<double>() ==
        Approx(measured["orders"]["avg"].get<double>()).epsilon(0.2));
  CHECK(orders["calls"][0]["per_request"] == 2);
  CHECK(orders["slowest"][0]["trace_id"].get<std::string>().size() == 32);
  CHECK_CONTAINS(orders["slowest"][0]["logs"].dump(), "is late");
  CHECK_CONTAINS(row_with(process["findings"], "culprit", "GET /orders/{id}")["logs"].dump(), "is late");
  CHECK(row_with(process["requests"], "route", "GET /api/v1/customers/{name}")["errors"] == 0);
  CHECK(!has_finding(process, "slow_route", {"/report"}));
  check_no_secret_in(daemon);
}

TEST_CASE("a pool of connections that is too small, or that leaks, is named", "[pool]") {
  const int runtime = GENERATE(6, 10);
  if (!require_runtime(runtime) || !require_postgres()) return;
  CAPTURE(runtime);
  const Postgres database;
  Daemon daemon(policy_file("  web: {presets: [requests, exceptions], stacks: true, sinks: [disk]}\n"));
  Storefront site(daemon.tmpdir(), runtime,
                  {"upstream=1", database.argument() + ";Maximum Pool Size=2;Timeout=60"});
  wait_until_heard(daemon, site, "web");
  if (runtime == 6) {
    site.command("load /leak 10");
    wait_for_report(daemon, [](const Json& process) {
      return has_finding(process, "connection_pool",
                         {"timed out with Npgsql.NpgsqlException in Program", "failed requests"});
    });
    return;
  }
  // Two connections serve under seven of these a second.
  site.command("load /stock 8");
  const Json process = wait_for_report(daemon, [](const Json& report) {
    return has_finding(report, "connection_pool",
                       {"GET /stock", "`SELECT pg_sleep(?), ?` keeps the connections busy"});
  });
  CHECK(kinds_of(process) == "connection_pool");
  // EF Core measures the wait, which for Npgsql alone is inferred.
  site.command("load /shelf 1");
  wait_for_report(daemon, [](const Json& report) {
    return std::ranges::any_of(report["requests"], [](const Json& route) {
      return route["route"] == "GET /shelf" &&
             row_with(route["calls"], "kind", "connection")["duration_ms"]["max"] > 100;
    });
  });
  finish(daemon);
  check_no_secret_in(daemon);
}

TEST_CASE("CPU time and waits for locks go to the routes that had them", "[parts]") {
  if (!require_runtime()) return;
  Daemon daemon(
      policy_file("  web: {presets: [requests, contention], stacks: true, sinks: [disk]}\n"
                  "  cpu: {cpu: true, budget: 50%, sinks: [disk]}\n"));
  Storefront site(daemon.tmpdir(), 10, {});
  daemon.wait_for("cpu");
  wait_until_heard(daemon, site, "web");
  for (const char* load : {"/first 3", "/last 3", "/queue 3", "/report 3"})
    site.command(fmt::format("load {}", load));
  daemon.wait_for_events("web", daemon.wait_for("web").events + 80);
  site.command("stop");
  finish(daemon);

  const Json routes = process_in({daemon.traces()})["requests"];
  INFO(routes.dump(2));
  const auto share = [&](const char* route, const char* key) {
    return row_with(routes, "route", route)[key].get<double>();
  };
  CHECK(share("GET /first", "cpu_share") > 2 * share("GET /report", "cpu_share"));
  CHECK(share("GET /last", "cpu_share") > 2 * share("GET /report", "cpu_share"));
  CHECK(share("GET /queue", "lock_share") > 0.25);
  CHECK(share("GET /report", "remainder_share") > 0.75);
}

TEST_CASE("an app without logging is timed too, and EF Core's statements are seen on any database",
          "[unlogged]") {
  if (!require_runtime(8)) return;
  Storefront upstream("", 8, {});
  Daemon daemon(policy_file("  web: {presets: [requests], sinks: [disk]}\n"));
  Storefront site(daemon.tmpdir(), 8, {"upstream=" + upstream.port(), "logging=none"});
  wait_until_heard(daemon, site, "web");
  upstream.command("set delay 600");
  site.command("load /orders/# 4");
  wait_for_report(daemon, [&](const Json& process) {
    return has_finding(process, "slow_dependency",
                       {"GET /orders/{id}", "waits for 127.0.0.1:" + upstream.port()});
  });
  site.command("stop");
  site.command("load /shelves 3");
  wait_for_report(daemon,
                  [&](const Json& process) { return has_finding(process, "n_plus_one", {"GET /shelves"}); });
  site.command("stop");
  finish(daemon);
  check_no_secret_in(daemon);
}

TEST_CASE("the preset requests changes no header that the app sends", "[headers]") {
  const auto [runtime, logging] =
      GENERATE(std::pair(6, "a=b"), std::pair(8, "a=b"), std::pair(10, "logging=none"), std::pair(11, "a=b"));
  if (!require_runtime(runtime)) return;
  CAPTURE(runtime, logging);
  Storefront upstream("", runtime, {});
  Daemon daemon(policy_file("  web: {presets: [requests], start: trigger, duration: 10m, sinks: [disk]}\n"));
  Storefront site(daemon.tmpdir(), runtime, {"upstream=" + upstream.port(), logging});
  const auto headers = [&] {
    return join({site.command("relay none"), site.command("relay 00"), site.command("relay 01")}, "; ");
  };
  const std::string untraced = headers();
  REQUIRE(wait_until([&] { return daemon.command({"start", "web"}).status == 0; }));
  wait_until_heard(daemon, site, "web");
  CHECK(headers() == untraced);
  finish(daemon);
  const Json relay = row_with(process_in({daemon.traces()})["requests"], "route", "GET /relay");
  CHECK(relay["duration_ms"]["count"] == 3);
  CHECK(row_with(relay["calls"], "target", "127.0.0.1:" + upstream.port())["per_request"] == 1);
}

TEST_CASE("requests are sampled under a budget, and give metrics and fire triggers", "[sampled]") {
  if (!require_runtime()) return;
  const uint16_t port = free_port();
  Daemon daemon(policy_file(
      "  web: {presets: [requests], budget: 0.05%, sinks: [disk, metrics, ring]}\n", "",
      fmt::format("  metrics: {{type: prometheus}}\n  ring: {{type: ring, directory: '${{FOLDER}}/dumps'}}\n"
                  "http: {{listen: {}}}\n",
                  port) +
          "triggers:\n  slow: {when: {metric: http.server.request.duration, labels: {http.route: /report}, "
          "above: 50ms}, dump: ring}\n"));
  Storefront site(daemon.tmpdir(), 10, {});
  wait_until_heard(daemon, site, "web");
  site.command("load /report 300");
  daemon.wait_for_status([](const DaemonStatus& status) {
    const Json json = Json::parse(status.json);
    return json["recordings"][0]["budget"]["windows"] >= 2 && json["triggers"][0]["fired"] >= 1;
  });
  const double count = Json::parse(site.command("stop"))["report"]["count"];
  CHECK_CONTAINS(http_get(port, "/metrics").body, "http_server_request_duration_seconds_bucket");
  finish(daemon);
  const Json process = process_in({daemon.traces()});
  const Json durations = row_with(process["requests"], "route", "GET /report")["duration_ms"];
  CHECK(durations["count"] > count / 3);
  CHECK(durations["count"] < count * 3);
  CHECK(durations["p50"] >= 70);
  CHECK(process["sampled_events"] == Json::array({"Request"}));
  CHECK(!contains(kinds_of(process), "lost_events"));
}

TEST_CASE("each policy gets the log records that it asked for, as typed fields", "[logs]") {
  if (!require_runtime()) return;
  Storefront upstream("", 10, {});
  Daemon daemon(
      policy_file("  debug: {logs: {'Storefront.*': debug}, sinks: [disk]}\n"
                  "  quiet: {logs: warning, redact: [Customer], sinks: [disk]}\n",
                  "format: jsonl"));
  Storefront site(daemon.tmpdir(), 10, {"upstream=" + upstream.port()});
  site.command("load /orders/# 10");
  daemon.wait_for_events("debug", 10);
  daemon.wait_for_events("quiet", 5);
  site.command("stop");
  finish(daemon);

  const std::string debug = read_all(daemon.files("debug", ".jsonl"));
  CHECK_CONTAINS(debug, R"("level":"debug","category":"Storefront.Shelf","message":"looking up 70)");
  CHECK_CONTAINS(debug, R"("arguments":{"Customer":"Ada","Order":"70)");
  CHECK(!contains(debug, R"("category":"Microsoft)"));
  const std::string quiet = read_all(daemon.files("quiet", ".jsonl"));
  CHECK_CONTAINS(quiet, "of [redacted] is late");
  CHECK(!contains(quiet, "Ada"));
  CHECK(!contains(quiet, "looking up"));
  CHECK(site.process().errors().empty());
}

TEST_CASE("the logs command follows a process, through a daemon and without one", "[logs]") {
  if (!require_runtime()) return;
  Storefront upstream("", 10, {});
  Daemon daemon(policy_file("  quiet: {logs: warning, sinks: [disk]}\n"));
  Storefront site(daemon.tmpdir(), 10, {"upstream=" + upstream.port()});
  site.command("load /orders/# 10");
  daemon.wait_for_events("quiet", 1);
  const Arguments command{eventpiped_path(),
                          "logs",
                          "--level",
                          "debug",
                          "--category",
                          "storefront",
                          "-p",
                          std::to_string(site.pid()),
                          "--state-directory",
                          daemon.state_directory()};

  Subprocess through(command);
  CHECK(wait_until([&] { return contains(through.output(), "debug       Storefront.Shelf: looking up"); }));
  CHECK(!contains(through.output(), "Microsoft."));
  through.signal(SIGKILL);
  CHECK(wait_until([&] { return occurrences(daemon.log(), "policy logs command") == 2; }));
  daemon.wait_for_events("quiet", daemon.status().find("quiet").at(0).events + 3);
  CHECK(daemon.command({"logs", "--duration", "1s"}).status == 0);
  CHECK(daemon.command({"logs", "--level", "loud"}).status == 2);
  CHECK(daemon.command({"logs", "--category", "a:b"}).status == 2);
  finish(daemon);

  Arguments as_json = command;
  as_json.emplace_back("--json");
  Subprocess alone(as_json, {.environment = {{"TMPDIR", daemon.tmpdir()}}});
  const Json fields = Json::parse(alone.read_line().value_or("{}"))["fields"];
  CHECK(fields["category"] == "Storefront.Shelf");
  CHECK(fields["arguments"].contains("Order"));
  alone.signal(SIGINT);
  CHECK(alone.wait() == 0);
}

}  // namespace ep::test
