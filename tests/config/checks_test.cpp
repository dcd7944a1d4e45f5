// Files whose every value is good, but whose parts do not fit together.
#include "tests/config/loading.hpp"

namespace ep::config {
namespace {

std::string pairing(const std::string& policy, const std::string& sink) {
  return "http: {listen: 9464}\npolicies: {p: {" + policy + ", sinks: s}}\nsinks: {s: {" + sink + "}}";
}

std::string with_trigger(const std::string& policy, const std::string& trigger) {
  return "policies:\n  p: {" + policy +
         ", sinks: [ring]}\n"
         "  deep: {start: trigger, presets: jit, sinks: out}\n"
         "sinks: {ring: {type: ring, directory: d}, idle: {type: ring, directory: e}, out: {type: stdout}}\n"
         "triggers: {t: {" +
         trigger + "}}";
}

std::string two_policies(const std::string& first, const std::string& other) {
  return "policies: {a: {" + first + ", sinks: s}, b: {" + other + ", sinks: s}}\nsinks: {s: {type: stdout}}";
}

std::string warnings_of(const std::string& text) {
  const Loaded loaded = parse_text(text);
  valid(loaded);
  return as_lines(loaded.warnings);
}

}  // namespace

TEST_CASE("a pairing that would deliver nothing is refused") {
  const std::string pyroscope = "type: pyroscope, endpoint: 'http://h'";
  const std::string otlp = "type: otlp, endpoint: 'http://h'";
  expect_one_error(pairing("presets: gc", pyroscope), "takes profiles; add `cpu: true`");
  expect_one_error(pairing("presets: allocations", "type: file, directory: d, format: pprof"),
                   "takes profiles");
  expect_one_error(pairing("cpu: true", "type: prometheus"), "takes metrics");
  expect_one_error(pairing("cpu: true", otlp), "no CPU samples");
  expect_one_error(pairing("presets: http", otlp + ", signals: metrics"), "takes metrics");
  valid(pairing("presets: allocations, stacks: true", pyroscope));
  valid(pairing("providers: Microsoft-DotNETCore-SampleProfiler", pyroscope));
  valid(pairing("presets: http", otlp));
  valid(pairing("providers: 'Microsoft-Windows-DotNETRuntime:1'", "type: prometheus"));
  valid(pairing("providers: 'App:0:4:EventCounterIntervalSec=1'", "type: prometheus"));
  expect_one_error(with_sink("type: prometheus"), "p.yaml:3: sinks.s: is served on http.listen");
}

TEST_CASE("a policy must make sense as a whole") {
  expect_one_error(with_policy("stacks: true"), "collects nothing");
  expect_one_error("policies: {p: {presets: gc, sinks: []}}", "names no sink");
  expect_one_error("policies: {p: {presets: gc}}", "policies.p.sinks: is required");
  expect_one_error(with_policy("presets: gc, every: 1m"), "needs `duration`");
  expect_one_error(with_policy("presets: gc, every: 1m, duration: 2m"), "must not be shorter");
  expect_one_error(with_policy("cpu: {mode: wall, sampler: kernel}"), "only running threads");
}

TEST_CASE("a request must fit one IPC message") {
  const auto provider = [](size_t length) { return "providers: 'A:1:4:k=" + std::string(length, 'v') + "'"; };
  valid(with_policy(provider(32'000)));
  expect_one_error(with_policy(provider(33'000)), "the runtime accepts 65535");
  expect_one_error(two_policies("meters: " + std::string(20'000, 'a'), "meters: " + std::string(20'000, 'b')),
                   "all policies share one session");
}

TEST_CASE("two sinks cannot keep one policy's files in one folder") {
  const auto beside_disk = [](const std::string& sink) {
    return "policies: {p: {presets: gc, sinks: [a, b]}}\nsinks: {a: {type: file, directory: /t}, b: {" +
           sink + "}}";
  };
  expect_one_error(beside_disk("type: ring, directory: /x/.././t/"), "delete each other's files");
  valid(beside_disk("type: file, directory: /t, format: jsonl"));
  valid(beside_disk("type: ring, directory: /t/dumps"));
}

TEST_CASE("settings that are one for the whole process are warned of") {
  expect_contains(warnings_of(two_policies("presets: counters", "presets: counters, interval: 5s")),
                  "reads System.Runtime every 5s, and the policy 'a' every 1s");
  expect_contains(warnings_of(two_policies("meters: A", "meters: B, interval: 5s")), "uses the shorter");
  const std::string all_activities =
      "providers: 'Microsoft-Diagnostics-DiagnosticSource:802:4:FilterAndPayloadSpecs=[AS]*'";
  expect_contains(warnings_of(with_policy(all_activities)), "can change the app's own trace sampling");
  expect_contains(warnings_of(two_policies("presets: activities", all_activities)),
                  "other DiagnosticSource specs");
  CHECK(warnings_of(two_policies("presets: [activities, counters]", "presets: [activities, counters]"))
            .empty());
  CHECK(
      warnings_of(two_policies("presets: counters", "presets: counters, interval: 5s, enabled: no")).empty());
}

TEST_CASE("a trigger needs its data, and is told which preset brings it") {
  const std::vector<std::pair<std::string, std::string>> needs{
      {"metric: dotnet.gc.pause.duration, above: 1s", "gc"},
      {"metric: dotnet.monitor.lock_wait.duration, above: 1s", "contention"},
      {"metric: dotnet.thread_pool.starvations, above: 0", "thread-pool"},
      {"metric: dotnet.thread_pool.queue.length, above: 9", "counters"},
      {"metric: dotnet.exceptions, above: 9", "exceptions"},
      {"metric: System.Runtime.cpu-usage, below: 9", "counters"},
      {"exception: '*Timeout*'", "exceptions"},
  };
  for (const auto& [when, preset] : needs) {
    const std::string trigger = "dump: ring, when: {" + when + "}";
    expect_one_error(with_trigger("cpu: true", trigger), "the preset " + preset);
    valid(with_trigger("presets: " + preset, trigger));
  }
  valid(with_trigger("presets: counters", "dump: ring, when: {metric: dotnet.exceptions, above: 9}"));
  valid(with_trigger("cpu: true", "dump: ring, when: {exit: abnormal}"));
  expect_one_error(with_trigger("presets: gc, enabled: false",
                                "start: deep, when: {metric: dotnet.gc.pause.duration, above: 1s}"),
                   "no enabled policy");
  expect_one_error(
      with_trigger("cpu: true", "start: deep, when: {metric: dotnet.jit.method.duration, above: 1s}"),
      "the preset jit");
  expect_one_error(with_trigger("cpu: true", "dump: ring, when: {event: {provider: Shop-*}}"),
                   "events of Shop-*");
  valid(with_trigger("providers: {name: Shop-Orders}", "dump: ring, when: {event: {provider: Shop-*}}"));
}

TEST_CASE("a trigger on a metric that the counters lack is not accepted in silence") {
  const auto on = [](const std::string& policy, const std::string& metric, const std::string& above = "1") {
    return with_trigger(policy, "dump: ring, when: {above: " + above + ", metric: " + metric + "}");
  };
  expect_contains(warnings_of(on("presets: counters", "http.server.request.duration")), "may never fire");
  CHECK(warnings_of(on("meters: [Shop]", "http.server.request.duration")).empty());
  CHECK(warnings_of(on("presets: counters", "time-in-gc")).empty());
  CHECK(warnings_of(on("presets: counters", "System.Runtime.time-in-gc")).empty());
  const std::string labelled = "dotnet.exceptions, labels: {error.type: A}";
  expect_one_error(on("presets: counters", labelled), "the preset exceptions");
  valid(on("presets: exceptions", labelled));
  valid(on("presets: gc", "dotnet.gc.pause.time", "1s"));
}

TEST_CASE("a trigger's actions must be possible") {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"when: {exception: X}", "does nothing"},
      {"when: {finding: dedlock}, dump: ring", "did you mean 'deadlock'"},
      {"when: {finding: []}, dump: ring", "names no kind"},
      {"when: {symptom: slow}, dump: ring", "unknown symptom 'slow'"},
      {"when: {finding: '*'}, notify: {}", "url"},
      {"when: {finding: '*'}, notify: {url: 'ftp://example.test'}", "http"},
      {"when: {exception: X}, dump: rnig", "did you mean 'ring'"},
      {"when: {exception: X}, dump: out", "only a ring"},
      {"when: {exception: X}, dump: idle", "would be empty"},
      {"when: {exception: X}, start: p", "needs `start: trigger`"},
      {"when: {exception: X}, start: depe", "did you mean 'deep'"},
      {"when: {exception: X}, start: deep, after: 1s", "needs `dump`"},
      {"when: {exit: abnormal}, start: deep", "has exited"},
      {"when: {exit: abnormal, exception: X}, dump: ring", "exactly one"},
      {"when: {metric: dotnet.exceptions}, dump: ring", "needs `above` or `below`"},
  };
  for (const auto& [trigger, message] : mistakes)
    expect_one_error(with_trigger("presets: exceptions", trigger), message);
}

}  // namespace ep::config
