// The daemon, real runtimes and real receivers.

#include "tests/support/daemon.hpp"
#include "tests/catch.hpp"
#include "tests/metrics/page.hpp"
#include "tests/support/target.hpp"

namespace ep::test {
namespace {

struct Exporter {
  uint16_t port = free_port();
  Daemon daemon;

  // Each line of `policies` is "name: {keys", without the closing brace.
  explicit Exporter(const std::vector<std::string>& policies) : daemon(file(policies)) {}

  std::string file(const std::vector<std::string>& policies) const {
    std::string text =
        fmt::format("http: {{listen: '127.0.0.1:{}'}}\nlabels: {{pod: web-1}}\npolicies:\n", port);
    for (const std::string& policy : policies) text += "  " + policy + ", sinks: [metrics]}\n";
    return text + "sinks: {metrics: {type: prometheus}}\n";
  }

  std::string page() const { return http_get(port, "/metrics").body; }

  std::string page_when(const std::function<bool(const std::string&)>& condition) const {
    std::string text;
    const bool met = wait_until([&] { return condition(text = page()); });
    INFO(text);
    REQUIRE(met);
    return text;
  }

  std::string page_with(const std::string& name, double at_least, std::string_view label = "") const {
    INFO(name);
    return page_when([&](const std::string& text) { return sample(text, name, label) >= at_least; });
  }
};

// As `eventpiped status` asks, without the cost of starting it.
bool answers_status(const Daemon& daemon) {
  const FileDescriptor socket = connect_unix(daemon.state_directory() + "/control.sock");
  if (!send_all(socket, "{\"command\":\"status\"}\n")) return false;
  Buffer reply(65536);
  const auto count = read_some(socket.get(), reply);
  return count && contains(as_text(Bytes(reply).first(*count)), "streaming");
}

}  // namespace

TEST_CASE("every runtime gives the same metrics", "[runtimes]") {
  const int runtime = GENERATE(6, 8, 9, 10, 11);
  INFO(runtime);
  if (!require_runtime(runtime) || !require_tool("promtool")) return;
  const Exporter exporter({"all: {presets: [counters, gc, contention, exceptions, jit], interval: 200ms",
                           "sampled: {presets: [gc], cpu: {sampler: runtime}"});
  Target target({.runtime = runtime, .tmpdir = exporter.daemon.tmpdir()});
  exporter.page_with("dotnet_assembly_count", 1);
  exporter.daemon.wait_for("sampled");
  target.wait_for_commands();
  for (const char* command : {"gc count=3", "convoy threads=2 rounds=2 hold=100", "throw count=4"})
    target.command(command);
  exporter.page_with("dotnet_gc_collections_total", 3, "gen2");
  exporter.page_with("dotnet_monitor_lock_contentions_total", 1);
  const std::string page = exporter.page_with("dotnet_exceptions_total", 4, "InvalidOperationException");
  INFO(page);

  CHECK(samples(page, "dotnet_exceptions_total") == std::vector<double>{4});
  CHECK(samples(page, "dotnet_gc_collections_total") == std::vector<double>{0, 0, 3});
  CHECK(sample(page, "dotnet_gc_pause_duration_seconds_count") == 3);
  CHECK(sample(page, "dotnet_gc_suspension_duration_seconds_count") == 3);
  CHECK(sample(page, "dotnet_monitor_lock_wait_duration_seconds_sum") > 0.01);
  CHECK(sample(page, "dotnet_process_memory_working_set_bytes") > 10e6);
  CHECK(samples(page, "dotnet_gc_last_collection_heap_size_bytes").size() == 5);
  for (const char* name :
       {"dotnet_jit_method_duration_seconds_count", "dotnet_jit_compiled_methods_total",
        "dotnet_jit_compiled_il_size_bytes_total", "dotnet_jit_compilation_time_seconds_total",
        "dotnet_gc_pause_time_seconds_total", "dotnet_gc_heap_total_allocated_bytes_total",
        "dotnet_gc_last_collection_memory_committed_size_bytes", "eventpiped_sessions"}) {
    INFO(name);
    CHECK(sample(page, name) > 0);
  }
  for (const char* name :
       {"dotnet_process_cpu_utilization_ratio", "dotnet_thread_pool_thread_count", "dotnet_timer_count",
        "dotnet_thread_pool_queue_length", "dotnet_thread_pool_work_item_count_total"}) {
    INFO(name);
    CHECK(sample(page, name, fmt::format(R"(pid="{}",pod="web-1",process="Target")", target.pid())) >= 0);
  }
  CHECK(sample(page, "eventpiped_metrics_unreadable_total") == 0);
  CHECK(promtool_complaints(page) == std::string());

  target.exit();
  exporter.page_when([](const std::string& text) { return !contains(text, "dotnet_"); });
}

TEST_CASE("an app's counters and meters keep their values in another culture", "[runtimes]") {
  const int runtime = GENERATE(6, 8, 9, 10, 11);
  INFO(runtime);
  if (!require_runtime(runtime) || !require_tool("promtool")) return;
  const Exporter exporter(
      {"own: {meters: [Test.Meter, Test.Awkward], interval: 1s, providers: "
       "[{name: Test-Counters, arguments: {EventCounterIntervalSec: 1}}]"});
  Target target({.runtime = runtime, .tmpdir = exporter.daemon.tmpdir()});
  for (const char* command : {"culture", "meters", "event-counters"}) target.command(command);
  exporter.page_with("test_ratio", 0);
  target.command("count count=5 series=2");
  exporter.page_with("test_orders_total", 5, "r1");
  exporter.page_with("test_counters_ticks_total", 50);
  const std::string page = exporter.page_when([&](const std::string& text) {
    target.command("observe value=0.25");
    return !samples(text, "test_duration_seconds").empty();
  });
  INFO(page);
  CHECK(sample(page, "test_ratio") == 0.95);
  CHECK(sample(page, "_9_lives_caf") == 1234.5);
  CHECK(sample(page, "test_duration_seconds", "quantile=\"0.95\"") == Approx(0.25).epsilon(0.01));
  CHECK(samples(page, "test_orders_total") == std::vector<double>{5, 5});
  CHECK(sample(page, "tagged", R"(list="a,b=c",odd_key="say \"hi\"\\\n")") == 3);
  CHECK(sample(page, "cache_size") + sample(page, "cache_size_2") == 3);
  CHECK(sample(page, "test_counters_queue_depth") + sample(page, "test_counters_queue_depth_2") == 49.5);
  CHECK(promtool_complaints(page) == std::string());
}

TEST_CASE("the runtime's meter beside its counters doubles nothing, and starvation is counted", "[daemon]") {
  if (!require_runtime()) return;
  const Exporter exporter(
      {"all: {presets: [counters, thread-pool], meters: [System.Runtime], interval: 200ms"});
  Target target({.tmpdir = exporter.daemon.tmpdir()});
  exporter.page_with("dotnet_process_cpu_time_seconds_total", 0, "user");
  target.command("gc count=2");
  exporter.page_with("dotnet_gc_collections_total", 2, "gen2");
  target.command("clog");
  exporter.page_with("dotnet_thread_pool_queue_length", 100);
  const std::string page = exporter.page_with("dotnet_thread_pool_starvations_total", 1);
  CHECK(samples(page, "dotnet_gc_collections_total") == std::vector<double>{0, 0, 2});
  CHECK(sample(page, "dotnet_process_cpu_count") >= 1);
}

TEST_CASE("two policies count once, and removing either leaves the data flowing", "[daemon]") {
  if (!require_runtime()) return;
  const std::vector<std::string> policies{
      "a: {presets: [exceptions, counters], meters: [Test.Meter], interval: 200ms",
      "b: {presets: [exceptions, counters], meters: [Test.Meter], interval: 200ms"};
  const Exporter exporter(policies);
  Target target({.tmpdir = exporter.daemon.tmpdir()});
  target.command("meters");
  exporter.daemon.wait_for("a");
  exporter.daemon.wait_for("b");
  const auto work = [&](double total) {
    // Moving on by several polls lets any second copy arrive.
    const auto polls = [&] {
      for (int poll = 0; poll < 3; ++poll) {
        const std::string allocated = "dotnet_gc_heap_total_allocated_bytes_total";
        exporter.page_with(allocated, sample(exporter.page_with(allocated, 0), allocated) + 1);
      }
    };
    polls();
    target.command("throw count=10");
    target.command("count count=10");
    exporter.page_with("test_orders_total", total);
    polls();
    CHECK(sample(exporter.page(), "test_orders_total") == total);
    CHECK(sample(exporter.page(), "dotnet_exceptions_total") == total);
  };
  exporter.page_with("test_ratio", 0);
  work(10);
  REQUIRE(exporter.daemon.reload(exporter.file({policies.at(GENERATE(0U, 1U))})).status == 0);
  work(20);
  CHECK(sample(exporter.page(), "eventpiped_reloads_total", "success") >= 1);
}

TEST_CASE("status shows a conflict over meters that the runtime reports", "[daemon]") {
  if (!require_runtime()) return;
  const Exporter first({"own: {meters: [Test.Meter], interval: 200ms"});
  Target target({.tmpdir = first.daemon.tmpdir()});
  target.command("meters");
  first.page_with("test_ratio", 0);

  const Daemon other(
      "policies: {own: {meters: [Test.Meter], interval: 2s, sinks: [disk]}}\n"
      "sinks: {disk: {type: file, directory: '${TRACES}'}}\n",
      {.tmpdir = first.daemon.tmpdir()});
  const auto has_conflict = [](const DaemonStatus& status) {
    for (const DaemonStatus::Recording& recording : status.find("own")) {
      for (const std::string& warning : recording.warnings) {
        if (contains(warning, "conflict")) return true;
      }
    }
    return false;
  };
  CHECK_NOTHROW(other.wait_for_status(has_conflict));
  CHECK_FALSE(has_conflict(first.daemon.status()));
}

// Switched on at a random moment of the start, meters hung about one app in fifty.
TEST_CASE("meters are not switched on in an app that has only just started", "[daemon]") {
  if (!require_runtime()) return;
  const Exporter exporter({"own: {meters: [Test.Meter]"});
  const Timestamp before = monotonic_now();
  const Target target({.tmpdir = exporter.daemon.tmpdir()});
  exporter.daemon.wait_for("own");
  CHECK(monotonic_now() - before > 450 * millisecond);
}

TEST_CASE("thousands of scrapes and status calls leave memory and descriptors flat", "[daemon]") {
  if (!require_runtime()) return;
  const Exporter exporter({"all: {presets: [counters]"});
  const Target target({.tmpdir = exporter.daemon.tmpdir()});
  exporter.page_with("dotnet_assembly_count", 1);
  const auto scrape = [&](int times) {
    int answered = 0;
    for (int count = 0; count < times; ++count) {
      if (http_get(exporter.port, "/metrics").status == 200 && answers_status(exporter.daemon)) ++answered;
    }
    CHECK(answered == times);
    return process_figure(exporter.daemon.pid(), "RssAnon");
  };
  const int64_t before = scrape(100);
  const size_t descriptors = open_descriptors(exporter.daemon.pid());
  [[maybe_unused]] const int64_t growth = scrape(2000) - before;
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // they hold on to what is freed
  CHECK(growth < 256);
#endif
  CHECK(wait_until([&] { return open_descriptors(exporter.daemon.pid()) <= descriptors; }));
  CHECK(http_get(exporter.port, "/healthz").status == 200);
  CHECK(http_get(exporter.port, "/readyz").status == 200);
}

TEST_CASE("Prometheus scrapes two processes and answers a query", "[receivers]") {
  if (!require_runtime() || !require_tool("prometheus")) return;
  const Exporter exporter({"all: {presets: [exceptions]"});
  const TempDir folder;
  write_text(folder / "prometheus.yml",
             fmt::format("scrape_configs: [{{job_name: dotnet, scrape_interval: 500ms, static_configs: "
                         "[{{targets: ['127.0.0.1:{}']}}]}}]\n",
                         exporter.port));
  const uint16_t port = free_port();
  const Subprocess prometheus({find_program("prometheus"), "--config.file=" + folder / "prometheus.yml",
                               "--storage.tsdb.path=" + folder / "data",
                               fmt::format("--web.listen-address=127.0.0.1:{}", port)});
  Target one({.tmpdir = exporter.daemon.tmpdir()});
  Target other({.tmpdir = exporter.daemon.tmpdir()});
  const std::string instance = exporter.daemon.wait_for("all", "streaming", one.pid()).instance;
  exporter.daemon.wait_for("all", "streaming", other.pid());
  one.command("throw count=3");
  other.command("throw count=4");
  const auto answers = [&](const std::string& query, const std::string& part) {
    return wait_until([&] { return contains(http_get(port, "/api/v1/query?query=" + query).body, part); });
  };
  CHECK(answers("sum(dotnet_exceptions_total)", ",\"7\"]"));
  CHECK(answers("dotnet_exceptions_total", "\"exported_instance\":\"" + instance));
}

// It decodes every record and point with the official schema, and reports those that it rejects.
TEST_CASE("the Aspire dashboard accepts all logs and metrics", "[receivers]") {
  if (!require_runtime()) return;
  const std::string home = tool_path("aspire-dashboard");
  if (!exists(home) && !skip("the Aspire dashboard is missing; run scripts/prepare-tests")) return;
  const TempDir folder;
  const uint16_t port = free_port();
  const Subprocess dashboard(
      {tool_path("sdk/dotnet"), home + "/Aspire.Dashboard.dll"},
      {.environment = {{"HOME", folder.path()},
                       {"TMPDIR", folder.path()},
                       {"DOTNET_ROLL_FORWARD", "Major"},
                       {"ASPNETCORE_URLS", "http://127.0.0.1:0"},
                       {"ASPIRE_DASHBOARD_OTLP_HTTP_ENDPOINT_URL", fmt::format("http://127.0.0.1:{}", port)},
                       {"ASPIRE_DASHBOARD_UNSECURED_ALLOW_ANONYMOUS", "true"},
                       {"ASPIRE_DASHBOARD_TELEMETRY_OPTOUT", "true"}},
       .directory = home});
  REQUIRE(wait_until([&] { return contains(dashboard.output(), "OTLP/HTTP listening"); }));
  Daemon daemon(fmt::format(R"(
policies:
  all:
    presets: [counters, gc, exceptions]
    providers: [{{name: Test-Fields}}, {{name: Test-SelfDescribing}}]
    meters: [Test.Meter, Test.Awkward]
    interval: 200ms
    stacks: true
    sinks: [otel]
sinks:
  otel: {{type: otlp, endpoint: "http://127.0.0.1:{}", interval: 200ms, compression: none}}
)",
                            port));
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.wait_for("all");
  for (const char* command : {"count", "observe", "fields", "gc", "throw"}) target.command(command);
  const int64_t produced = daemon.wait_for_events("all", daemon.wait_for("all").events + 200).events;
  const DaemonStatus status =
      daemon.wait_for_status([&](const DaemonStatus& now) { return now.sink("otel").delivered >= produced; });
  CHECK(status.sink("otel").dropped == 0);
  CHECK(daemon.stop() == 0);
  INFO(daemon.log() << dashboard.output());
  CHECK_FALSE(contains(daemon.log(), "sink otel"));
  CHECK_FALSE(contains(dashboard.output(), "Error adding"));
}

}  // namespace ep::test
