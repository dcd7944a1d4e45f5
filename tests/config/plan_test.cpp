#include "config/plan.hpp"

#include "config/providers.hpp"
#include "config/record_options.hpp"
#include "tests/config/loading.hpp"

namespace ep::config {
namespace {

using Ids = std::vector<uint32_t>;
using Texts = std::vector<std::string>;

Plan plan_of(const std::string& settings, int version) {
  return plan(valid_policy(settings), version);
}

Provider only_provider(const std::string& settings, int version) {
  const Plan planned = plan_of(settings, version);
  REQUIRE(planned.sessions.size() == 1);
  REQUIRE(planned.sessions[0].providers.size() == 1);
  return planned.sessions[0].providers[0];
}

Policy recorded(const RecordOptions& options) {
  const Result<Policy> policy = record_policy(options);
  INFO((policy ? "" : policy.error().message));
  REQUIRE(policy);
  return *policy;
}

std::string record_error(const RecordOptions& options) {
  const Result<Policy> policy = record_policy(options);
  return policy ? "" : policy.error().message;
}

}  // namespace

TEST_CASE("one provider at one level is one entry") {
  CHECK(only_provider("presets: [gc, contention]", 8) ==
        Provider{provider_name::runtime,
                 0x4001,
                 Level::informational,
                 {},
                 {EventFilter::Mode::include, {1, 2, 3, 4, 7, 8, 9, 35, 81, 91, 204, 205}}});
  CHECK(only_provider(
            "providers: [{name: A, events: {exclude: [1, 2]}}, {name: A, events: {include: [2, 3]}}]", 10)
            .events == EventFilter{EventFilter::Mode::exclude, {1}});
  CHECK(only_provider(
            "providers: [{name: A, events: {exclude: [1, 2]}}, {name: A, events: {exclude: [2, 3]}}]", 10)
            .events == EventFilter{EventFilter::Mode::exclude, {2}});
  CHECK(
      only_provider(
          "presets: counters, interval: 500ms, providers: 'System.Runtime:0:4:EventCounterIntervalSec=5'", 10)
          .arguments == StringMap{{"EventCounterIntervalSec", "0.5"}});
}

TEST_CASE("two levels share a session only where an id filter makes that free") {
  const Plan before_filters = plan_of("presets: [gc, jit, counters]", 9);
  REQUIRE(before_filters.sessions.size() == 2);
  CHECK(before_filters.sessions[0].providers.at(0).level == Level::verbose);
  CHECK((before_filters.sessions[0].providers.at(0).keywords & keyword::gc) == 0);
  CHECK(before_filters.sessions[1].providers.at(0).keywords == keyword::gc);

  const Provider merged = only_provider("presets: [gc, jit]", 10);
  CHECK(merged.level == Level::verbose);
  CHECK(!wants(merged, {provider_name::runtime, 10, keyword::gc, 5}));
  CHECK(plan_of("presets: [gc, jit]", 10).sessions.at(0).wanted.size() == 2);
  CHECK(plan_of("presets: jit, providers: 'Microsoft-Windows-DotNETRuntime:1:4'", 10).sessions.size() == 2);
}

TEST_CASE("presets follow the runtime's version") {
  CHECK(only_provider("presets: waits", 9).events.ids == Ids{301, 302});
  CHECK(only_provider("presets: waits", 8).name == provider_name::tasks);
  CHECK(plan_of("presets: waits", 8).warnings.size() == 1);
  CHECK(only_provider("presets: allocations", 10).keywords == keyword::gc);
  CHECK(only_provider("presets: exceptions", 10).level == Level::error);
  CHECK(plan_of("presets: startup", 10).library_loads);
  CHECK(plan_of("meters: A", 3).shared.empty());
  expect_contains(plan_of("meters: A", 3).warnings.at(0), "need .NET 6");
  CHECK(plan_of("cpu: true", 10).sessions.empty());
}

TEST_CASE("the activities preset has the spec that leaves each version's sampling alone") {
  for (const int version : {6, 8, 9, 10, 11}) {
    CAPTURE(version);
    const Plan planned = plan_of("presets: activities", version);
    const std::string specs =
        planned.shared.at(SharedProvider::diagnostic_source).arguments.at(argument_name::specs);
    CHECK(specs.starts_with(version >= 10 ? "[AS]*/-ParentRatioSampler(0.0):" : "[AS]*/-Propagate:"));
    CHECK(specs.rfind("[AS]") == 0);
  }
  CHECK(plan_of("presets: activities", 3).shared.empty());
}

TEST_CASE("intervals are sent without a decimal point") {
  for (const char* name : {argument_name::counter_interval, argument_name::meter_interval}) {
    const auto sent = [&](const char* value) { return for_any_culture({{name, value}}).at(name); };
    CHECK(sent("0.5") == "500E-3");
    CHECK(sent("1.25") == "1250E-3");
    CHECK(sent("2.0") == "2");
    CHECK(sent("10") == "10");
    CHECK(sent(sent("0.5").c_str()) == "500E-3");
    CHECK(sent("soon") == "soon");
  }
  CHECK(for_any_culture({{"Ratio", "0.5"}}).at("Ratio") == "0.5");
}

TEST_CASE("old runtimes get the level and the keywords that they need") {
  CHECK(only_provider("providers: 'A:1:0'", 6) == Provider{"A", 0xF00000000001, Level::verbose});
  CHECK(only_provider("providers: 'A:1:0'", 8) == Provider{"A", 1, Level::verbose});
  CHECK(only_provider("presets: gc", 3).keywords == keyword::gc);
  CHECK(plan_of("providers: 'A:1'", 6).sessions.at(0).wanted.at(0).keywords == 1);
}

TEST_CASE("meters of several policies share one session") {
  constexpr auto metrics = SharedProvider::metrics;
  const Plan first = plan_of("meters: [A, B], interval: 10s", 8);
  CHECK(first.sessions.empty());
  const std::vector requests{first.shared.at(metrics),
                             plan_of(R"(providers: {name: System.Diagnostics.Metrics, arguments:
                                        {Metrics: 'B,C\hits', RefreshInterval: 2, SessionId: mine}})",
                                     8)
                                 .shared.at(metrics)};
  CHECK(
      format_arguments(merge_shared(metrics, requests, 8, "me").providers.at(0).arguments) ==
      R"(ClientId=me;MaxHistograms=100;MaxTimeSeries=1000;Metrics=A,B,C\hits;RefreshInterval=2;SessionId=SHARED)");
  const StringMap on_six = merge_shared(metrics, requests, 6, "me").providers.at(0).arguments;
  CHECK(on_six.at("SessionId") == "me");
  CHECK(!on_six.contains("ClientId"));
  CHECK(shared_source_names(metrics, requests[1]) == Texts{"B", "C"});
}

TEST_CASE("DiagnosticSource specs are united") {
  constexpr auto source = SharedProvider::diagnostic_source;
  const auto request = [](const char* specs) {
    return Provider{
        provider_name::diagnostic_source, 2, Level::informational, {{"FilterAndPayloadSpecs", specs}}};
  };
  const std::vector requests{request("[AS]Shop+Pay/Stop:-A;B\r\nSql/Before"),
                             request("Sql/Before\nHttp:-Url")};
  CHECK(format_arguments(merge_shared(source, requests, 10, "me").providers.at(0).arguments) ==
        "FilterAndPayloadSpecs=\"[AS]Shop+Pay/Stop:-A;B\nSql/Before\nHttp:-Url\"");
  CHECK(shared_source_names(source, requests[0]) == Texts{"[AS]Shop", "Sql"});
  CHECK(shared_source_names(source, plan_of("presets: activities", 10).shared.at(source)) ==
        Texts{"[AS]*", "Microsoft.AspNetCore"});
}

TEST_CASE("wants drops what other sessions let through") {
  const Provider app{"App", 0x1, Level::informational, {}, {EventFilter::Mode::exclude, {7}}};
  CHECK(wants(app, {"App", 1, 0xF00000000001, 4}));
  CHECK(wants(app, {"App", 1, 0xF00000000000, 4}));
  CHECK(!wants(app, {"App", 1, 0xF00000000002, 4}));
  CHECK(!wants(app, {"App", 1, 0x1, 5}));
  CHECK(!wants(app, {"App", 7, 0x1, 4}));
  CHECK(!wants(app, {"app", 1, 0x1, 4}));

  const EventDescription method_load{provider_name::runtime, 143, 0x30, 4};
  CHECK(!wants({provider_name::runtime, keyword::jit, Level::informational}, method_load));
  CHECK(wants({provider_name::runtime, keyword::jit, Level::log_always}, method_load));
  CHECK(wants({provider_name::sample_profiler, 0}, {provider_name::sample_profiler, 0, 0x1, 4}));
  const Provider everything{"*", keyword::all, Level::verbose};
  CHECK(wants(everything, method_load));
  CHECK(!wants(everything, {provider_name::event_pipe, 1, 0, 0}));
}

TEST_CASE("check shows each request once, under the versions that get it") {
  expect_contains(describe(valid(with_policy("presets: [exceptions, counters], stacks: true"))),
                  "policy p -> out\n"
                  "  match: every process; start: attach\n"
                  "  stacks: true, rundown: live, buffer: 32MiB\n"
                  "  on every version\n"
                  "    session 1: Microsoft-Windows-DotNETRuntime:0x8000:2  only ids 80\n"
                  "  on .NET 10, 9, 8\n"
                  "    session 1: System.Runtime:0x0:4:EventCounterIntervalSec=1\n"
                  "  on .NET 6, 3.1\n"
                  "    session 1: System.Runtime:0xf00000000000:4:EventCounterIntervalSec=1\n");
}

TEST_CASE("min_age is read, and check shows it only where it is set") {
  CHECK(valid_policy("presets: gc").min_age == 0);
  CHECK(valid_policy("presets: gc, min_age: 1500ms").min_age == 1500 * millisecond);
  expect_one_error(with_policy("presets: gc, min_age: 2"), "no unit");
  expect_contains(describe(valid(with_policy("presets: gc, min_age: 2s"))),
                  "start: attach, once the process is 2s old\n");
  expect_contains(describe(valid(with_policy("presets: gc, min_age: 0s"))), "start: attach\n");
}

TEST_CASE("record has the defaults of dotnet-trace") {
  CHECK(recorded({}) ==
        Policy{.name = "record",
               .providers = {{provider_name::runtime, 0x100003801D}, {provider_name::sample_profiler, 0}},
               .stacks = true,
               .rundown = {true, 0x80020139},
               .buffer = 256 * mebibyte});
  const Policy bare = recorded({.cpu = true, .stacks = false, .rundown = false});
  CHECK(bare == Policy{.name = "record", .cpu = Cpu{}, .buffer = 256 * mebibyte});
  CHECK(recorded({.presets = {"gc,JIT", "gc"}}).presets == std::vector{Preset::gc, Preset::jit});
  CHECK(recorded({.profiles = {"gc-collect"}}).rundown.keywords == 1);
  CHECK(plan(recorded({.profiles = {"database"}}), 10).shared.size() == 1);
}

TEST_CASE("record lets providers beat profiles, and profiles beat clrevents") {
  RecordOptions options{.clrevents = "GC+Contention", .clreventlevel = "verbose"};
  CHECK(recorded(options).providers ==
        std::vector<Provider>{{provider_name::runtime, 0x4001, Level::verbose}});
  options.profiles = {"gc-verbose,dotnet-common"};
  CHECK(recorded(options).providers ==
        std::vector<Provider>{{provider_name::runtime, 0x8003, Level::verbose}});
  options.providers = {"microsoft-windows-dotnetruntime:8:2,App:1:2", "app:2:3:a=b"};
  CHECK(recorded(options).providers == std::vector<Provider>{{provider_name::runtime, 8, Level::error},
                                                             {"App", 3, Level::warning, {{"a", "b"}}}});
}

TEST_CASE("record reads sizes and times in both spellings") {
  CHECK(recorded({.buffersize = "64"}).buffer == 64 * mebibyte);
  CHECK(recorded({.buffersize = "100KiB"}).buffer == mebibyte);
  CHECK(recorded({.duration = "01:02:03:04"}).duration == 26 * hour + 3 * minute + 4 * second);
  CHECK(recorded({.duration = "00:01:30"}).duration == 90 * second);
  CHECK(recorded({.duration = "30s"}).duration == 30 * second);
  for (const char* bad : {"30", "01:30", "00:00:00", "a:b:c", "00:-1:00"}) {
    expect_contains(record_error({.duration = bad}), "--duration: ");
  }
  expect_contains(record_error({.buffersize = "0"}), "--buffersize: ");
  expect_contains(record_error({.profiles = {"gc-verbos"}}), "did you mean 'gc-verbose'");
  expect_contains(record_error({.providers = {"A:1:4:a=1,A:1:4:b=1"}}), "arguments twice");
  expect_contains(record_error({.clreventlevel = "5"}), "needs --clrevents");
}

}  // namespace ep::config
