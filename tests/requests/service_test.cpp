// A real service, with a second one and a real database behind it.
#include <pwd.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "base/text.hpp"
#include "tests/daemon/helpers.hpp"
#include "tests/requests/storefront.hpp"

namespace ep::test {
namespace {

std::string postgres_folder() {
  std::error_code ignored;
  for (const auto& version : std::filesystem::directory_iterator("/usr/lib/postgresql", ignored)) {
    if (std::filesystem::exists(version.path() / "bin/initdb")) return version.path() / "bin";
  }
  return "/usr/bin";
}

// It listens only on a socket in its own folder.
class Postgres {
 public:
  Postgres() : home_(folder_.shared_folder("postgres")) {
    SpawnOptions options{.directory = home_};
    if (const passwd* nobody = geteuid() == 0 ? getpwnam("nobody") : nullptr)
      options.user = User{nobody->pw_uid, nobody->pw_gid};
    const std::string tools = postgres_folder();
    REQUIRE(run({tools + "/initdb", "-D", "data", "-U", "shop", "-A", "trust", "--no-sync", "--no-locale"},
                options)
                .status == 0);
    server_ = std::make_unique<Subprocess>(
        Arguments{tools + "/postgres", "-D", "data", "-k", home_, "-h", "", "-F"}, options);
    REQUIRE(wait_until([&] { return contains(server_->errors(), "ready to accept"); }));
  }

  std::string argument() const {
    return fmt::format("postgres=Host={};Username=shop;Database=shop;Application Name=connection-secret",
                       home_);
  }

 private:
  TempDir folder_;
  std::string home_;
  std::unique_ptr<Subprocess> server_;
};

Json wait_for_report(const Daemon& daemon, const std::function<bool(const Json&)>& condition) {
  Json process;
  const bool holds = wait_until([&] {
    sleep_for(second);  // a report takes CPU from the app
    const Outcome outcome = eventpiped({"report", daemon.traces(), "--format", "json"});
    if (outcome.status == 0) process = Json::parse(outcome.output)["processes"][0];
    return outcome.status == 0 && condition(process);
  });
  INFO(process["findings"].dump(2) + process["requests"].dump(2));
  REQUIRE(holds);
  return process;
}

bool has_finding(const Json& process, const std::string& kind, const std::vector<std::string>& words) {
  return std::ranges::any_of(process["findings"], [&](const Json& finding) {
    const std::string text = finding["text"];
    return finding["kind"] == kind &&
           std::ranges::all_of(words, [&](const std::string& word) { return contains(text, word); });
  });
}

void check_no_secret_in(const Daemon& daemon) {
  const std::string lines = eventpiped({"convert", daemon.traces(), "--to", "jsonl"}).output;
  for (const std::string_view line : split(lines, '\n')) {
    // The command line and an exception's message are recorded as they are.
    if (!contains(line, R"("event":"Process")") && !contains(line, "ExceptionThrown") &&
        contains(line, "secret"))
      FAIL(line);
  }
}

// Sends requests until the recording has some, as its session may not be on yet.
void wait_until_heard(const Daemon& daemon, Storefront& site, const std::string& policy) {
  const int64_t before = daemon.wait_for(policy).events;
  site.command("load /price 5");
  daemon.wait_for_events(policy, before + 3);
  site.command("stop");
}

}  // namespace

TEST_CASE("a slow service, a slow statement, N+1 and errors are each named, and no secret is kept",
          "[causes]") {
  if (!require_runtime() || !(exists(postgres_folder() + "/initdb") || skip("PostgreSQL is missing"))) return;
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
      GENERATE(std::pair(8, "a=b"), std::pair(10, "logging=none"), std::pair(11, "a=b"));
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
