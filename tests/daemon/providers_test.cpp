// Providers that the app's own code serves: logging, activities, counters, meters and its own events.
#include <cmath>

#include "tests/daemon/helpers.hpp"

namespace ep::test {
namespace {

constexpr std::string_view logging = "Microsoft-Extensions-Logging";

// tests/dotnet/Web.
class WebApp {
 public:
  explicit WebApp(const Environment& environment)
      : process_({tool_path("sdk/dotnet"), tool_path("web/release/Web.dll")}, {.environment = environment}) {
    REQUIRE(process_.read_line() == "ready");
  }

  void send(const std::string& line) { process_.write(line + "\n"); }
  std::string answer() { return process_.read_line().value_or("no answer: " + process_.errors()); }
  std::string command(const std::string& line) {
    send(line);
    return answer();
  }
  int exit() {
    process_.close_input();
    return process_.wait();
  }

 private:
  Subprocess process_;
};

std::string log_policy(std::string_view name, std::string_view rules, std::string_view more = "") {
  return fmt::format(
      "  {}: {{providers: [{{name: {}, level: verbose, keywords: 0x8, arguments: {{FilterSpecs: '{}'}}}}], "
      "{}sinks: [disk]}}\n",
      name, logging, rules, more);
}

// The numbers in one category's records, as numbers_in() shows them.
std::string logged_numbers(const Daemon& daemon, std::string_view policy, std::string_view category) {
  std::vector<int64_t> numbers;
  for (const JsonLine& line : parse_lines(read_all(daemon.files(policy, ".jsonl")), logging)) {
    if (line.event != "MessageJson" || !contains(line.fields.at("LoggerName"), category)) continue;
    const std::string& message = line.fields.at("FormattedMessage");
    numbers.push_back(std::stoll(message.substr(message.find(' '))));
  }
  return numbers_in(numbers);
}

}  // namespace

TEST_CASE("policies on logging each get their own records, without a hole, and redacted", "[providers]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(log_policy("standing", "Billing:Warning", "redact: [card], ") +
                                log_policy("timed", "Stock:Debug", "start: trigger, duration: 500ms, "),
                            "format: jsonl"));
  WebApp app({{"TMPDIR", daemon.tmpdir()}});
  daemon.wait_for("standing");
  app.send("log 0 150");
  daemon.wait_for_events("standing", 1);
  REQUIRE(daemon.command({"start", "timed", "--wait"}).status == 0);
  REQUIRE(app.answer() == "done");
  app.command("log 150 5");
  CHECK(app.exit() == 0);
  finish(daemon);
  CHECK(logged_numbers(daemon, "standing", "Billing") == "0-154");
  CHECK(logged_numbers(daemon, "standing", "Stock").empty());
  CHECK_FALSE(logged_numbers(daemon, "timed", "Stock").empty());
  CHECK(logged_numbers(daemon, "timed", "Billing").empty());
  const std::string standing = read_all(daemon.files("standing", ".jsonl"));
  CHECK_FALSE(contains(standing, "4111-secret"));
  CHECK_CONTAINS(standing, "invoice 7 for card [redacted]");
}

TEST_CASE("no rules for logging harm an app or miss its start", "[providers]") {
  if (!require_runtime()) return;
  const auto [rules, billing, stock] = GENERATE(table<std::string, std::string, std::string>({
      {"Billing:Warning", "0-29", ""},
      {"Bil*:Information;*:Error", "0-29", ""},
      {"S*k*che:Debug;Billing:Error", "", "0-29"},
  }));
  CAPTURE(rules);
  Daemon daemon(policy_file(log_policy("logs", rules), "format: jsonl", listening));
  Environment environment = port_of(daemon);
  environment["TMPDIR"] = daemon.folder().shared_folder("app");
  WebApp app(environment);
  CHECK(app.command("log 0 30") == "done");
  CHECK(app.exit() == 0);
  finish(daemon);
  CHECK(logged_numbers(daemon, "logs", "Billing") == billing);
  CHECK(logged_numbers(daemon, "logs", "Stock") == stock);
}

TEST_CASE("the activities preset leaves a request's sampled flag as it came", "[providers]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file("  requests: {presets: [activities], sinks: [disk]}\n"));
  WebApp app({{"TMPDIR", daemon.tmpdir()}});
  daemon.wait_for("requests");
  CHECK(app.command("relay 01") == "01");
  CHECK(app.command("relay 00") == "00");
  CHECK(app.exit() == 0);
  finish(daemon);
  CHECK(judge_policy(daemon, "requests").count("Microsoft-Diagnostics-DiagnosticSource") > 0);
}

TEST_CASE("an event over 64 KB is counted as too large, and the buffer is not blamed", "[providers]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("emit");
  daemon.wait_for_events("one", 1);  // within one flush, the runtime tells of a loss only later
  target.command("emit pad=50000");
  target.command("emit");
  const auto recording = daemon.wait_for_events("one", 2);
  CHECK(json_at(daemon.status().json, "/recordings/0/lost_by_reason") == R"({"too_large":1})");
  CHECK_CONTAINS(warnings_of(recording), "too large");
  CHECK_FALSE(contains(warnings_of(recording), "raise buffer"));
}

TEST_CASE("an app without EventSource is said to be so, and still gives the runtime's events",
          "[providers]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("own") + "  mixed: {presets: [gc, counters], sinks: [disk]}\n"));
  const std::string settings = daemon.folder() / "off.runtimeconfig.json";
  write_text(settings, R"({"runtimeOptions": {
    "framework": {"name": "Microsoft.NETCore.App", "version": "10.0.0"},
    "configProperties": {"System.Diagnostics.Tracing.EventSource.IsSupported": false}}})");
  const Arguments line = target_command_line();
  Subprocess app({line[0], "exec", "--runtimeconfig", settings, line[1]},
                 {.environment = {{"TMPDIR", daemon.tmpdir()}}});
  CHECK_CONTAINS(warnings_of(daemon.wait_for("own", "failed")), "EventSourceSupport");
  CHECK_CONTAINS(warnings_of(daemon.wait_for("mixed")), "EventSource is switched off");
  app.write("gc\n");
  daemon.wait_for_events("mixed", 1);
}

TEST_CASE("a fraction of a second is the same interval in every culture", "[providers]") {
  if (!require_runtime()) return;
  Daemon daemon(
      policy_file("  both: {presets: [counters], meters: [Test.Meter], interval: 500ms, sinks: [disk]}\n",
                  "format: jsonl"),
      {.start = false});
  Target target({.tmpdir = daemon.tmpdir()});
  target.command("culture");
  target.command("meters");
  daemon.start();
  daemon.wait_for("both");
  const auto has = [&](std::string_view part, size_t count) {
    return occurrences(read_all(find_files(daemon.traces(), ".partial")), part) >= count;
  };
  REQUIRE(wait_until([&] { return has("CollectionStart", 2); }));
  finish(daemon);
  const std::string text = read_all(daemon.files("both", ".jsonl"));
  CHECK_CONTAINS(text, "\"Interval=500\"");
  // In the app's culture, "0.5" would be 5 s.
  for (const JsonLine& line : parse_lines(text, "System.Diagnostics.Metrics")) {
    if (line.event != "CollectionStart") continue;
    const auto seconds = [&](const char* field) { return std::stod(line.fields.at(field).substr(18)); };
    CHECK(std::fmod(seconds("intervalEndTime") - seconds("intervalStartTime") + 60, 60) < 4.9);
    break;
  }
}

TEST_CASE("a histogram keeps 50 series, and past the limit the advice gets the rest", "[providers]") {
  if (!require_runtime()) return;
  const auto policy = [](std::string_view more) {
    return policy_file(
        fmt::format("  meters: {{meters: [Test.Meter], interval: 200ms, {}sinks: [disk]}}\n", more),
        "format: jsonl");
  };
  Daemon daemon(policy(""));
  Target target({.tmpdir = daemon.tmpdir()});
  const auto gets = [&](int series) {
    return wait_until([&] {
      target.command(fmt::format("observe series={}", series));
      return contains(read_all(find_files(daemon.traces(), ".partial")),
                      fmt::format("route=r{}\"", series - 1));
    });
  };
  CHECK(gets(50));
  target.command("observe series=120");
  daemon.wait_for_log("arguments: {Metrics: METER, MaxHistograms: 5000}");
  const std::string advised =
      "{name: System.Diagnostics.Metrics, arguments: {Metrics: Test.Meter, MaxHistograms: 5000}}";
  REQUIRE(daemon.reload(policy("providers: [" + advised + "], ")).status == 0);
  CHECK(gets(120));
}

}  // namespace ep::test
