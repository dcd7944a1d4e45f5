#include <cmath>
#include <numeric>
#include <random>

#include "analysis/metrics/app_text.hpp"
#include "analysis/metrics/process_metrics.hpp"
#include "config/yields.hpp"
#include "sinks/metrics/store.hpp"
#include "sinks/outputs.hpp"
#include "tests/catch.hpp"
#include "tests/metrics/events.hpp"
#include "tests/metrics/page.hpp"

namespace ep::test {
namespace {

struct Scraped {
  std::shared_ptr<sinks::MetricStore> store = std::make_shared<sinks::MetricStore>();
  sinks::Ledger ledger{"metrics"};
  std::unique_ptr<sinks::Output> output =
      sinks::make_output(config::PrometheusSink(), {.ledger = ledger, .metrics = store});
  nettrace::OriginPtr first = origin_of("a");
  nettrace::OriginPtr second = origin_of("a");

  void give(const nettrace::OriginPtr& origin, Events& events) const {
    output->deliver({origin, events.batch(), {}});
  }
  void give(Events& events) const { give(first, events); }
  void end(const nettrace::OriginPtr& origin) const { output->end(origin, nettrace::Ending::stopped); }
  std::string page() const { return store->exposition(); }
  double operator()(const std::string& name, std::string_view label = "") const {
    return sample(page(), name, label);
  }
};

}  // namespace

TEST_CASE("check and the metrics agree on the runtime's names") {
  CHECK(config::builtin_metric_names().size() == metrics::built_in_metrics().size());
  for (const metrics::MetricPtr& metric : metrics::built_in_metrics()) {
    INFO(metric->name);
    const config::BuiltinMetric* known = config::find_builtin_metric(metric->name);
    REQUIRE(known != nullptr);
    CHECK(known->monotonic == (metric->instrument == metrics::Instrument::counter));
  }
}

TEST_CASE("only suspensions for a collection are pauses") {
  const Scraped scraped;
  Events events;
  events.at(0, 9).suspend(0).suspended().at(1, 9).restart().restarted();
  // The sampler asks during a collection, and gets its turn before the collector has said that it is done.
  events.at(10).suspend(1).at(11, 9).suspend(0).at(12).suspended().at(29).restart();
  events.at(29.5, 9).suspended().at(30).restarted().at(31, 9).restart().restarted();
  // A background collection is restarted by its own thread.
  events.at(100).suspend(6).at(101).suspended().at(103, 5).restart().restarted();
  scraped.give(events);
  CHECK(scraped("dotnet_gc_pause_duration_seconds_count") == 2);
  CHECK(scraped("dotnet_gc_pause_duration_seconds_sum") == Approx(0.023));
  CHECK(scraped("dotnet_gc_pause_duration_seconds_bucket", "le=\"0.005\"") == 1);
  CHECK(scraped("dotnet_gc_suspension_duration_seconds_sum") == Approx(0.003));

  scraped.give(events.at(200).suspend(1).suspended());
  scraped.output->deliver(
      {scraped.first, events.at(9000).restart().restarted().batch(), {{nettrace::GapReason::queue_full, 5}}});
  CHECK(scraped("dotnet_gc_pause_duration_seconds_count") == 2);
}

TEST_CASE("compilations pair by thread and method, and nest") {
  const Scraped scraped;
  Events events;
  events.at(0).runtime(145, uint64_t{1}).at(1).runtime(145, uint64_t{2}).at(2, 7).runtime(143, uint64_t{1});
  scraped.give(
      events.at(3).runtime(143, uint64_t{2}).at(10).runtime(143, uint64_t{1}).runtime(143, uint64_t{3}));
  CHECK(scraped("dotnet_jit_method_duration_seconds_count") == 2);
  CHECK(scraped("dotnet_jit_method_duration_seconds_sum") == Approx(0.012));
}

TEST_CASE("the runtime's EventCounters get OpenTelemetry's names and units") {
  const Scraped scraped;
  Events events;
  events.level("cpu-usage", 25)
      .level("working-set", 40)
      .level("methods-jitted-count", 500)
      .level("time-in-gc", 3);
  events.increase("gen-0-gc-count", 5).increase("gen-1-gc-count", 2).increase("gen-2-gc-count", 3);
  events.at(1000).level("methods-jitted-count", 520);
  scraped.give(
      events.increase("gen-0-gc-count", 1).increase("gen-1-gc-count", 1).increase("gen-2-gc-count", 0));
  CHECK(scraped("dotnet_process_cpu_utilization_ratio") == 0.25);
  CHECK(scraped("dotnet_process_memory_working_set_bytes") == 40e6);
  CHECK(scraped("dotnet_jit_compiled_methods_total") == 20);
  CHECK(scraped("system_runtime_time_in_gc") == 3);
  CHECK(samples(scraped.page(), "dotnet_gc_collections_total") == std::vector<double>{3, 0, 3});
}

TEST_CASE("a metric that comes by two ways is counted by the better one") {
  const Scraped scraped;
  Events counters;
  Events exceptions;
  scraped.give(counters.increase("exception-count", 0));
  scraped.give(scraped.second, exceptions.at(500).exception("A").exception("A"));
  scraped.give(counters.at(1000).increase("exception-count", 2));
  CHECK(samples(scraped.page(), "dotnet_exceptions_total") == std::vector<double>{2});
  scraped.end(scraped.second);
  scraped.give(counters.at(2000).increase("exception-count", 1));
  CHECK(samples(scraped.page(), "dotnet_exceptions_total") == std::vector<double>{1, 2});
}

TEST_CASE("two recordings of the same events count them once, whichever flushes first") {
  const auto seed = GENERATE(range(0, 20));
  std::mt19937 random(static_cast<unsigned>(seed));
  const Scraped scraped;
  std::array<Events, 2> sessions{Events(0), Events(seed % 2 == 0 ? 20 * microsecond : 8 * millisecond)};
  const std::array origins{scraped.first, scraped.second};
  double time = 0;
  int thrown = 0;
  for (int flush = 0; flush < 30; ++flush) {
    if (random() % 3 == 0) time += static_cast<double>(random() % 3000);
    for (auto count = random() % 6; count > 0; --count, ++thrown) {
      time += static_cast<double>(random() % 20);
      for (Events& events : sessions) events.at(time).exception("A");
    }
    const size_t leader = random() % 2;
    scraped.give(origins[leader], sessions[leader]);
    scraped.give(origins[1 - leader], sessions[1 - leader]);
  }
  CHECK(scraped("dotnet_exceptions_total") == thrown);
}

TEST_CASE("when one recording ends or falls silent the other carries on, and the series go with the last") {
  const Scraped scraped;
  Events one;
  Events other(30 * microsecond);
  scraped.give(one.at(0).exception("A").level("assembly-count", 7));
  scraped.give(scraped.second, other.at(0).exception("A").at(200).exception("A"));
  CHECK(scraped("dotnet_exceptions_total") == 1);
  if (GENERATE(true, false)) {
    scraped.end(scraped.first);
    CHECK(scraped("dotnet_exceptions_total") == 2);
    CHECK(samples(scraped.page(), "dotnet_assembly_count").empty());
  }
  scraped.give(scraped.second, other.at(1500).exception("A"));
  CHECK(scraped("dotnet_exceptions_total") == 3);
  scraped.end(scraped.first);
  scraped.end(scraped.second);
  CHECK(scraped.page().empty());
}

TEST_CASE("series are capped, and a counter's total stays right") {
  const Scraped scraped;
  constexpr size_t cap = metrics::ProcessMetrics::max_app_series;
  Events events;
  for (size_t index = 0; index < cap + 10; ++index)
    events.meter("CounterRate", "hits", "1", fmt::format("id={}", index));
  scraped.give(events.meter("Gauge", "late", "1").exception("A"));
  const std::string page = scraped.page();
  const std::vector<double> hits = samples(page, "hits_total");
  CHECK(hits.size() == cap + 1);
  CHECK(std::accumulate(hits.begin(), hits.end(), 0.0) == cap + 10);
  CHECK(sample(page, "eventpiped_metrics_overflow_total") == 11);
  CHECK(sample(page, "dotnet_exceptions_total") == 1);
}

TEST_CASE("a level that the app stops reporting goes") {
  const Scraped scraped;
  Events events;
  scraped.give(events.meter("Gauge", "depth", "1", "queue=old"));
  scraped.give(events.at(70'000).meter("Gauge", "depth", "2", "queue=new"));
  CHECK(scraped("depth") == 2);
}

TEST_CASE("numbers in any culture are read rightly or not at all") {
  using metrics::parse_number;
  CHECK(parse_number("0,95") == 0.95);
  CHECK(parse_number("1234.5") == 1234.5);
  CHECK(parse_number("0\u066B5") == 0.5);
  CHECK(parse_number("\u22121,5E+20") == -1.5e20);
  for (const char* text : {"1.234,5", "1,234,567", "1 234", "0/95", "NaN", "\u221E", "", "-", "1e999", "5-"})
    CHECK_FALSE(parse_number(text));

  const Scraped scraped;
  Events events;
  scraped.give(events.meter("Gauge", "bad", "1'5").meter("Histogram", "time", "0,5=1,25;0,99=2"));
  CHECK(samples(scraped.page(), "bad").empty());
  CHECK(scraped("eventpiped_metrics_unreadable_total") == 1);
  CHECK(scraped("time", "quantile=\"0.5\"") == 1.25);
}

TEST_CASE("tags are split where a later key begins, and secrets are hidden") {
  using metrics::Labels;
  CHECK(metrics::parse_tags("list=a,b=c,more=x, y,z=") ==
        Labels{{"list", "a,b=c"}, {"more", "x, y"}, {"z", ""}});
  CHECK(metrics::parse_tags("db.password=x,pool=Host=h;Pwd=y,z;Port=1") ==
        Labels{{"db.password", "***"}, {"pool", "Host=h;Pwd=***;Port=1"}});
  CHECK(metrics::publishable("idle-Password = \"a;\"\"b\";User=u") == "idle-Password =***;User=u");
  CHECK(metrics::publishable("amqp://user:p@ss@host:1/x") == "amqp://user:***@host:1/x");
  CHECK(metrics::publishable("me@home http://host:80/a@b") == "me@home http://host:80/a@b");
}

TEST_CASE("awkward names and tags make a valid page, one sample per series") {
  const Scraped scraped;
  scraped.store->publish(
      {.labels = {{"pod", "p\"1"}}, .recordings = {{"p", 1, "a", "App"}}, .sinks = {{"s"}}});
  for (const nettrace::OriginPtr& origin : {scraped.first, origin_of("b")}) {
    Events events;
    events.meter("Gauge", "cache-size", "1")
        .meter("Gauge", "cache.size", "2")
        .meter("Gauge", "cache.size", "3", "", "N");
    events.meter("Gauge", "9 \"Caf\u00e9\"\n", "4", "a-b=\\\n\",a.b=2,instance=x,le=1");
    events.meter("Gauge", "twin", "5", "a-b=1").meter("Gauge", "twin", "6", "a.b=1");
    events.meter("Gauge", "dotnet.gc.pause.duration.seconds.count", "7").pause(10, 5);
    events.level("idle-Host=db;Password=hunter2", 8, "Npgsql").level("assembly-count", 9);
    scraped.give(origin, events);
  }
  const std::string page = scraped.page();
  INFO(page);
  CHECK(samples(page, "cache_size") == std::vector<double>{1, 1});
  CHECK(samples(page, "cache_size_2", "instance=\"b\"") == std::vector<double>{2, 3});
  CHECK(sample(page, "_9_caf", R"(a_b="\\\n\"",instance="a")") == 4);
  CHECK(contains(page, R"(tag_a_b="2",tag_instance="x",tag_le="1")"));
  CHECK(sample(page, "twin", "instance=\"a\"") == 5);
  CHECK(sample(page, "dotnet_gc_pause_duration_seconds_count", "instance=\"a\"") == 1);
  CHECK_FALSE(contains(page, "hunter2"));
  if (require_tool("promtool")) CHECK(promtool_complaints(page) == std::string());
}

TEST_CASE("a name keeps its meaning when a like one appears") {
  const Scraped scraped;
  Events events;
  scraped.give(events.meter("Gauge", "a.b", "1"));
  CHECK(scraped("a_b") == 1);
  scraped.give(events.meter("Gauge", "a-b", "2"));
  CHECK(scraped("a_b") == 1);
  CHECK(scraped("a_b_2") == 2);
}

}  // namespace ep::test
