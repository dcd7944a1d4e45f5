// What each key means.
#include <set>

#include "base/bytes.hpp"
#include "config/names.hpp"
#include "config/plan.hpp"
#include "tests/config/loading.hpp"

namespace ep::config {
namespace {

const char* const every_key = R"(
state_directory: /run/tracer
labels: {zone: "${ZONE:-}"}
discovery:
  directories: [/sockets, /more]
  listen: {path: /sockets/port.sock, mode: 0660, group: apps}
  host: true
http: {listen: "[::1]:9100"}
policies:
  health:
    match: {name: "Bank.*", command_line: "*--serve*", pid: 1, env: {TIER: web}, labels: {zone: "eu-*"}}
    presets: [gc, thread-pool, counters]
    meters: [Bank.Loans]
    interval: 5s
    sinks: [files, scrape, recent, otel]
  payments:
    enabled: false
    providers:
      - {name: Bank-Payments, level: verbose, keywords: 0x3, arguments: {Region: eu}, events: {exclude: [9, 7, 9]}}
      - "System.Net.Http:0x1:4"
    stacks: true
    buffer: 1500KiB
    max_rate: 200_000
    redact: [Card*]
    sinks: [stream, screen, upload]
  profile:
    cpu: {sampler: runtime, mode: wall, frequency: 99, budget: 2.5%}
    sinks: [files, flames]
  closer:
    start: trigger
    duration: 20s
    every: 5m
    revision: 3
    presets: [allocations, waits]
    sinks: [files]
sinks:
  files: {type: file, directory: /data, rotate: {size: 8MiB}, retain: {age: 2h}, compression: zstd}
  stream: {type: socket, address: "tls://logs.example:9000", format: jsonl, queue: 2MiB,
           tls: {ca_file: /ca, cert_file: /cert, key_file: /key}}
  screen: {type: stdout}
  otel: {type: otlp, endpoint: "http://127.0.0.1:4318", signals: metrics, interval: 30s, timeout: 3s,
         headers: {Authorization: {file: /secret}, X-Key: {env: KEY}, X-Team: bank}}
  upload: {type: http, url: "https://me:p%40ss@store.example/a%20b/{file}?sig=1", method: POST, format: jsonl,
           rotate: {age: 2m}, spool: {size: 1GiB, directory: /spool}}
  flames: {type: pyroscope, endpoint: "http://[::1]:4040/base", interval: 15s}
  scrape: {type: prometheus}
  recent: {type: ring, keep: {age: 30s, size: 4MiB}, directory: /data/dumps, retain: {size: 64MiB}}
triggers:
  pause:
    match: {name: "Bank.*"}
    when: {metric: dotnet.gc.pause.duration, above: 250ms, for: 2s, labels: {generation: "2"}}
    dump: recent
    after: 3s
    start: closer
    cooldown: 1m
    max_per_hour: 2
  crash: {when: {exit: abnormal}, dump: recent}
  induced: {when: {event: {provider: "Microsoft-Windows-*", name: GCStart, fields: {Reason: 1}}}, dump: recent}
)";

std::string with_threshold(const std::string& metric, const std::string& threshold) {
  return "policies: {p: {presets: [gc, counters, exceptions], sinks: r}}\nsinks: {r: {type: ring, directory: "
         "d}}\n"
         "triggers: {t: {dump: r, when: {metric: " +
         metric + ", above: " + threshold + "}}}";
}

std::optional<double> threshold_of(const std::string& metric, const std::string& threshold) {
  return std::get<MetricCondition>(valid(with_threshold(metric, threshold)).triggers.at("t").when).above;
}

}  // namespace

TEST_CASE("every key reaches its setting") {
  const Config config = valid(every_key, {{"KEY", "k1\n"}});
  CHECK(config.state_directory == "/run/tracer");
  CHECK(config.labels == StringMap{{"zone", ""}});
  CHECK(config.discovery ==
        Discovery{{"/sockets", "/more"}, Listener{"/sockets/port.sock", 0660, "apps"}, true});
  CHECK(config.http_listen == Address{Address::Kind::tcp, "::1", 9100});

  CHECK(config.policies.at("health") ==
        Policy{.name = "health",
               .match = {"Bank.*", "*--serve*", "1", {{"TIER", "web"}}, {{"zone", "eu-*"}}},
               .presets = {Preset::gc, Preset::thread_pool, Preset::counters},
               .meters = {"Bank.Loans"},
               .interval = 5 * second,
               .sinks = {"files", "scrape", "recent", "otel"}});
  CHECK(config.policies.at("payments") == Policy{.name = "payments",
                                                 .enabled = false,
                                                 .providers = {{"Bank-Payments",
                                                                3,
                                                                Level::verbose,
                                                                {{"Region", "eu"}},
                                                                {EventFilter::Mode::exclude, {7, 9}}},
                                                               {"System.Net.Http", 1}},
                                                 .stacks = true,
                                                 .rundown = {true, 0},
                                                 .buffer = 2 * mebibyte,
                                                 .max_rate = 200'000,
                                                 .redact = {"Card*"},
                                                 .sinks = {"stream", "screen", "upload"}});
  CHECK(config.policies.at("profile").cpu == Cpu{Cpu::Sampler::runtime, Cpu::Mode::wall, 99, 0.025});
  CHECK(config.policies.at("closer") == Policy{.name = "closer",
                                               .presets = {Preset::allocations, Preset::waits},
                                               .start = Start::trigger,
                                               .duration = 20 * second,
                                               .every = 5 * minute,
                                               .revision = "3",
                                               .sinks = {"files"}});

  const auto& sinks = config.sinks;
  CHECK(sinks.at("files") == Sink{"files", file_sink_queue,
                                  FileSink{"/data",
                                           Format::nettrace,
                                           {8 * mebibyte, 5 * minute},
                                           {gibibyte, 2 * hour},
                                           Compression::zstd}});
  CHECK(
      sinks.at("stream") ==
      Sink{"stream", 2 * mebibyte,
           SocketSink{{Address::Kind::tls, "logs.example", 9000}, Format::jsonl, {"/ca", "/cert", "/key"}}});
  CHECK(std::get<OtlpSink>(sinks.at("otel").settings) ==
        OtlpSink{{{Address::Kind::tcp, "127.0.0.1", 4318},
                  "/",
                  {{"Authorization", "", "/secret"}, {"X-Key", "k1"}, {"X-Team", "bank"}},
                  {},
                  3 * second},
                 false,
                 true,
                 30 * second});
  CHECK(std::get<HttpSink>(sinks.at("upload").settings) ==
        HttpSink{{{Address::Kind::tls, "store.example", 443},
                  "/a%20b/{file}?sig=1",
                  {{"Authorization", "Basic bWU6cEBzcw=="}}},
                 HttpSink::Method::post,
                 {Format::jsonl, Compression::none, {16 * mebibyte, 2 * minute}, gibibyte, "/spool"}});
  CHECK(std::get<PyroscopeSink>(sinks.at("flames").settings) ==
        PyroscopeSink{{{Address::Kind::tcp, "::1", 4040}, "/base"}, 15 * second});
  CHECK(std::get<RingSink>(sinks.at("recent").settings) ==
        RingSink{{4 * mebibyte, 30 * second}, "/data/dumps", {64 * mebibyte, 7 * (24 * hour)}});
  CHECK(type_name(sinks.at("screen")) == std::string("stdout"));
  CHECK(type_name(sinks.at("scrape")) == std::string("prometheus"));

  CHECK(config.triggers.at("pause") ==
        Trigger{"pause",
                {"Bank.*"},
                MetricCondition{"dotnet.gc.pause.duration", {{"generation", "2"}}, 0.25, {}, 2 * second},
                "recent",
                {"closer"},
                std::nullopt,
                3 * second,
                minute,
                2});
  CHECK(std::holds_alternative<AbnormalExit>(config.triggers.at("crash").when));
  CHECK(std::get<EventCondition>(config.triggers.at("induced").when) ==
        EventCondition{"Microsoft-Windows-*", "GCStart", {{"Reason", "1"}}});
}

TEST_CASE("the HTTP server takes a token and a certificate") {
  const auto with_http = [](const std::string& keys) {
    return "policies: {}\nhttp: {listen: 9464, " + keys + "}";
  };
  const Config config = valid(with_http("api: {token: {file: /token}}, tls: {cert: /c, key: /k}"));
  CHECK(config.http_api == HttpApi{{.file = "/token"}});
  CHECK(config.http_tls == ServerTls{"/c", "/k"});
  CHECK(valid(with_http("api: {token: {env: T}}"), {{"T", "t1"}}).http_api == HttpApi{{.value = "t1"}});
  expect_one_error(with_http("api: {token: ''}"), "http.api.token: must not be empty");
  expect_one_error(with_http("api: {}"), "http.api.token: is required");
  expect_one_error(with_http("tls: {cert: /c}"), "http.tls.key: is required");
}

TEST_CASE("discovery looks in TMPDIR unless told otherwise") {
  CHECK(valid("policies: {}").discovery.directories == std::vector<std::string>{"/tmp"});
  CHECK(valid("policies: {}", {{"TMPDIR", "/t"}}).discovery.directories == std::vector<std::string>{"/t"});
  CHECK(valid("policies: {}\ndiscovery: {directories: [], listen: /s}").discovery ==
        Discovery{{}, Listener{"/s"}});
  expect_one_error("policies: {}\ndiscovery: {listen: /" + std::string(107, 's') + "}", "1 to 107 bytes");
  expect_one_error("policies: {}\ndiscovery: {listen: {path: /s, mode: 0690}}", "octal");
  expect_one_error("policies: {}\ndiscovery: {listen: {path: /s, mode: 432}}", "in quotes");
  expect_one_error(with_policy("presets: [gc], redact: 'Password, Token'"), "[A, B]");
  expect_one_error("policies: {}\nhttp: {listen: 'localhost:99999'}", "HOST:PORT");
}

TEST_CASE("rundown follows stacks and cpu unless it is given") {
  CHECK(valid_policy("presets: gc").rundown == Rundown{false, 0});
  CHECK(valid_policy("cpu: true").rundown == Rundown{true, 0});
  CHECK(valid_policy("presets: gc, stacks: true, rundown: false").rundown == Rundown{false, 0});
  CHECK(valid_policy("presets: gc, rundown: Live").rundown == Rundown{true, 0});
  CHECK(valid_policy("presets: gc, rundown: yes").rundown == Rundown{true, 0x80020139});
  CHECK(valid_policy("presets: gc, rundown: 0x18").rundown == Rundown{true, 0x18});
  expect_one_error(with_policy("presets: gc, rundown: full"), "not false, live, true or a mask");
}

TEST_CASE("the buffer is whole MiB and never 0") {
  CHECK(valid_policy("presets: gc, buffer: 1B").buffer == mebibyte);
  expect_one_error(with_policy("presets: gc, buffer: 0MiB"), "at least");
  expect_one_error(with_policy("presets: gc, buffer: 4096TiB"), "at most");
}

TEST_CASE("whole numbers as programs write them") {
  CHECK(valid_policy("presets: gc, max_rate: 2000.0").max_rate == 2000U);
  CHECK(valid_policy("presets: gc, max_rate: 1e+06").max_rate == 1'000'000U);
  for (const std::string bad : {"2.5", "200.000", "-1", "0", "1e+99"}) {
    expect_one_error(with_policy("presets: gc, max_rate: " + bad), "not a whole number");
  }
}

TEST_CASE("providers in both spellings") {
  const auto first = [](const std::string& text) {
    return valid_policy("providers: [" + text + "]").providers.at(0);
  };
  CHECK(first("{name: App}") == Provider{"App", ~uint64_t{0}, Level::informational});
  CHECK(first("{name: App, keywords: 10}").keywords == 10);
  CHECK(first("'App:10'").keywords == 0x10);
  CHECK(first("App") == Provider{"App", 0, Level::informational});
  expect_contains(as_lines(parse_text(with_policy("providers: App")).warnings), "write {name: App}");
  CHECK(first("'App::9'").level == Level::verbose);
  CHECK(first(R"('App:0xF:Warning:url=a:b;spec="x=1;y\nz"')") ==
        Provider{"App", 0xF, Level::warning, {{"url", "a:b"}, {"spec", "x=1;y\nz"}}});
  CHECK(valid_policy("providers: 'A:1, B:2'").providers.size() == 2);
  CHECK(first("{name: microsoft-windows-dotnetruntime, keywords: [GC, loader+jit, 0x4000]}") ==
        Provider{"Microsoft-Windows-DotNETRuntime", 0x4019});
  CHECK(first("{name: Microsoft-Windows-DotNETRuntime, keywords: GCHeapCollect}").keywords == 0x800000);

  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"{name: Microsoft-Windows-DotNETRuntime}", "needs keywords"},
      {"Microsoft-Windows-DotNETRuntime", "needs keywords"},
      {"{name: Microsoft-Windows-DotNETRuntime, keywords: 0x800001}", "write 0x1, or ask for it by its name"},
      {"'Microsoft-Windows-DotNETRuntime:FFFFFFFFFFFFFFFF:5'", "forces full garbage collections"},
      {"{name: Microsoft-Windows-DotNETRuntime, keywords: contension}", "did you mean 'contention'"},
      {"{name: App, keywords: gc}", "has keyword names"},
      {"{name: App, level: info}", "did you mean 'informational'"},
      {"{name: App, events: {include: [1], exclude: [2]}}", "not both"},
      {"{name: App, events: {include: []}}", "lists no event"},
      {"{name: App, arguments: {a: 'x\"y'}}", "double quote"},
      {"{name: '*'}", "enables nothing"},
      {"'App:1:4:a=1;a=2'", "given twice"},
      {"'App:1:4:a=1', 'App:2:4:a=2'", "another value"},
      {"'App:1:4:EventCounterIntervalSec=1s'", "number of seconds"},
      {"'App:xyz'", "hexadecimal"},
      {"':1:4'", "needs a name"},
      {"e13c0d23-ccbc-4e12-931b-d9cc2eee27e4", "not by GUID"},
  };
  for (const auto& [text, message] : mistakes)
    expect_one_error(with_policy("providers: [" + text + "]"), message);
}

TEST_CASE("a sink's mistakes are named") {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"type: fiel, directory: d", "did you mean 'file'"},
      {"type: file, directory: d, address: x", "unknown key 'address'"},
      {"type: file, directory: d, format: pprof, compression: zstd", "compressed already"},
      {"type: socket, address: 'localhost:9000'", "tcp://HOST:PORT"},
      {"type: socket, address: 'tcp://localhost'", "needs a port"},
      {"type: socket, address: 'tcp://localhost:70000'", "needs a port"},
      {"type: socket, address: 'unix:///s', format: pprof", "nettrace or jsonl"},
      {"type: socket, address: 'tcp://h:1', tls: {ca_file: ca}", "not encrypted"},
      {"type: socket, address: 'tls://h:1', tls: {cert_file: c}", "tls.key_file: is required"},
      {"type: otlp, endpoint: 'http://a%0d%0ab/'", "percent-encoded"},
      {"type: otlp, endpoint: 'http://h', signals: [traces]", "unknown signal"},
      {"type: otlp, endpoint: 'http://h', headers: {Content-Length: 1}", "sets this header itself"},
  };
  for (const auto& [text, message] : mistakes) expect_one_error(with_sink(text), message);
}

TEST_CASE("neither errors nor check show a secret") {
  for (const char* sink : {
           R"(endpoint: "http://h", headers: {A: "s3cret\r\nB: c"})",
           R"(endpoint: "http://h", headers: {"A\r\ns3cret": c})",
           R"(endpoint: "http://h", headers: {Authorization Bearer s3cret})",
           R"(endpoint: "http://h", headers: "Authorization: s3cret")",
           R"(endpoint: "http://h", headers: {A: "s3cret${"})",
           R"(endpoint: "http://h", headers: {A: {env: s3cret}})",
           R"(endpoint: "http://h", headers: {A: {s3cret}})",
           R"(endpoint: "http://me:s3cret@h", headers: {authorization: s3cret})",
           R"(endpoint: "ftp://me:s3cret@h")",
           R"(endpoint: "http://h:0/?token=s3cret")",
           R"(endpoint: "http://h/?token=s3cret x")",
       }) {
    const std::string errors = as_lines(parse_text(with_sink(std::string("type: otlp, ") + sink)).errors);
    INFO(sink << "\n" << errors);
    CHECK(!errors.empty());
    CHECK(errors.find("s3cret") == std::string::npos);
  }
  const std::string shown = describe(valid(every_key, {{"KEY", "s3cret"}}));
  expect_contains(shown, "POST https://store.example:443/a%20b/{file}, header Authorization");
  for (const char* secret : {"s3cret", "sig=1", "p%40ss", "bWU6"})
    CHECK(shown.find(secret) == std::string::npos);
}

TEST_CASE("thresholds are in the metric's own unit") {
  CHECK(threshold_of("dotnet.gc.pause.duration", "200ms") == 0.2);
  CHECK(threshold_of("dotnet.gc.pause.time", "10%") == 0.1);
  CHECK(threshold_of("dotnet.gc.heap.total_allocated", "1KiB/s") == 1024.0);
  CHECK(threshold_of("dotnet.exceptions", "100") == 100.0);
  CHECK(threshold_of("dotnet.exceptions", "100/s") == 100.0);
  CHECK(threshold_of("dotnet.process.cpu.utilization", "80%") == 0.8);
  CHECK(threshold_of("shop.checkout.time", "2s") == 2.0);
  expect_one_error(with_threshold("dotnet.gc.pause.duration", "200"), "a time with its unit");
  expect_one_error(with_threshold("dotnet.process.memory.working_set", "5s"), "a size with its unit");
  expect_one_error(with_threshold("dotnet.process.cpu.utilization", "80"), "a percentage");
  expect_one_error(with_threshold("dotnet.timer.count", "5/s"), "not a rate");
  expect_one_error(with_threshold("dotnet.exceptions", "nan"), "not a number");
  expect_one_error(with_threshold("dotnet.gc.pause.duraton", "1s"),
                   "did you mean 'dotnet.gc.pause.duration'");
}

TEST_CASE("a fingerprint changes with each setting, and with nothing else") {
  const std::vector<std::string> changes{"enabled: false",
                                         "match: {name: a}",
                                         "match: {command_line: a}",
                                         "match: {pid: 1}",
                                         "match: {env: {a: b}}",
                                         "match: {labels: {a: b}}",
                                         "providers: 'A:1'",
                                         "providers: 'A:2'",
                                         "providers: 'A:1:5'",
                                         "providers: 'A:1:4:a=b'",
                                         "providers: {name: A, events: {include: 1}}",
                                         "providers: {name: A, events: {exclude: 1}}",
                                         "meters: a",
                                         "interval: 2s",
                                         "cpu: true",
                                         "cpu: {sampler: kernel}",
                                         "cpu: {mode: wall}",
                                         "cpu: {frequency: 9}",
                                         "cpu: {budget: 2%}",
                                         "stacks: true",
                                         "rundown: live",
                                         "rundown: true",
                                         "buffer: 1MiB",
                                         "max_rate: 1",
                                         "budget: 1%",
                                         "redact: a",
                                         "start: reload",
                                         "duration: 1s",
                                         "duration: 1s, every: 2s",
                                         "min_age: 1s",
                                         "revision: 1"};
  const uint64_t plain = fingerprint(valid_policy("presets: gc"));
  std::set<uint64_t> seen{plain, fingerprint(valid_policy("presets: jit"))};
  for (const std::string& change : changes) seen.insert(fingerprint(valid_policy("presets: gc, " + change)));
  CHECK(seen.size() == changes.size() + 2);
  CHECK(fingerprint(valid_policy("buffer: 32MiB, presets: [GC], stacks: no, min_age: 0s")) == plain);
  // State directories hold fingerprints, so a new release must give the same.
  CHECK(plain == stable_hash(as_bytes("name=1:p;preset=2:gc;sink=3:out;")));
}

}  // namespace ep::config
