// Real programs with one planted problem each. A busy machine only makes things slower, so figures are
// checked against what was planted from below, and against the program's own clock from above.
#include <thread>

#include "tests/report/helpers.hpp"
#include "tests/support/judge.hpp"

namespace ep::test {
namespace {

struct Planted {
  Json process;
  std::string finding;
  std::vector<std::string> results;
};

Arguments every_preset() {
  return {"gc", "allocations", "contention", "waits", "exceptions", "thread-pool", "jit"};
}

Planted expect_first(const std::string& kind, const Arguments& commands, int runtime = newest_runtime) {
  const TempDir folder;
  Planted planted{.results = record_commands(folder / "a.nettrace", every_preset(), commands, runtime)};
  planted.process = process_in({folder.path()});
  INFO(planted.process.at("findings").dump(2));
  REQUIRE(kinds_of(planted.process).starts_with(kind));
  planted.finding = planted.process["findings"][0]["text"];
  return planted;
}

}  // namespace

TEST_CASE("a lock convoy is found, with its call site and from .NET 8 its holder", "[planted]") {
  const int runtime = GENERATE(6, 8, 10);
  if (!require_runtime(runtime)) return;
  const Planted planted = expect_first("hot_lock", {"convoy threads=12 rounds=2 hold=40"}, runtime);
  INFO(planted.finding);
  CHECK(contains(planted.finding, "in Target.Threads.HoldLock"));
  CHECK(contains(planted.finding, "held longest by thread") == (runtime >= 8));
  const Json wait = row_with(planted.process["contention"], "method", "Target.Threads.HoldLock")["wait_ms"];
  CHECK(wait["count"] >= 11);
  CHECK(wait["count"] <= 23);
  // In the first round alone the threads wait for 1 + 2 + ... + 11 holds, less their staggered starts.
  CHECK(wait["total"] >= 50 * 40);
  CHECK(wait["max"] <= planted.process["duration_ms"]);
  CHECK(planted.process["thread_groups"][0]["time_ms"]["lock"] >= wait["total"].get<double>() / 2);
}

TEST_CASE("a starved thread pool is found, with the blocking call", "[planted]") {
  const int runtime = GENERATE(8, 10);
  if (!require_runtime(runtime)) return;
  const Planted planted = expect_first("thread_pool_starvation", {"starve seconds=2"}, runtime);
  INFO(planted.finding);
  CHECK(contains(planted.finding, "in Target.Threads.BlockOn"));
  const Json wait = row_with(planted.process["waits"], "method", "Target.Threads.BlockOn")["wait_ms"];
  CHECK(wait["max"] >= 1500);
  CHECK(wait["total"].get<double>() ==
        Approx(planted.process["thread_pool"]["blocked_ms"].get<double>()).epsilon(0.1));
  CHECK(row_with(planted.process["thread_groups"], "name", "Pool workers")["threads"] >= wait["count"]);
}

TEST_CASE("a long collection is found, and not taken for a slow suspension", "[planted]") {
  if (!require_runtime()) return;
  const Planted planted = expect_first("long_gc_pause", {"retain megabytes=300", "gc count=2"});
  const Json& gc = planted.process["gc"];
  CHECK(row_with(gc["reasons"], "name", "induced")["count"] == 2);
  CHECK(contains(planted.process["findings"][0]["advice"].get<std::string>(), "GC.Collect"));
  // The call may also wait for a background collection, or for a core.
  CHECK(gc["pause_ms"]["max"] >= 0.3 * std::stod(planted.results[1]));
  CHECK(gc["suspend_ms"]["max"] < gc["collect_ms"]["max"]);
  CHECK(gc["peak_heap_bytes"].get<double>() == Approx(300 << 20).epsilon(0.1));
}

TEST_CASE("a slow suspension is found, and not taken for a long collection", "[planted]") {
  if (!require_runtime()) return;
  const Planted planted = expect_first("slow_suspension", {"slow-suspend ms=800"});
  const Json& gc = planted.process["gc"];
  CHECK(gc["suspend_ms"]["max"] >= 500);
  CHECK(gc["suspend_ms"]["max"] <= std::stod(planted.results[0]));
  CHECK(!contains(kinds_of(planted.process), "long_gc_pause"));
}

TEST_CASE("a method that is slow to compile is found, with its tier", "[planted]") {
  if (!require_runtime()) return;
  const Planted planted = expect_first("jit_outlier", {"giant branches=150000"});
  INFO(planted.finding);
  CHECK(contains(planted.finding, "Giant (unoptimised"));
  CHECK(planted.process["jit"]["slowest"][0]["ms"].get<double>() ==
        Approx(std::stod(planted.results[0])).epsilon(0.2));
}

TEST_CASE("an exception storm is found and counted", "[planted]") {
  const int runtime = GENERATE(6, 10);
  if (!require_runtime(runtime)) return;
  const Planted planted = expect_first(
      "exception_storm", {"throw count=4000", "throw count=7 type=System.FormatException"}, runtime);
  INFO(planted.finding);
  CHECK(contains(planted.finding,
                 "4,000 were System.InvalidOperationException, chiefly in Target.Threads.Fail"));
  CHECK(row_with(planted.process["exceptions"], "type", "System.FormatException")["count"] == 7);
}

TEST_CASE("the top allocator is found and measured", "[planted]") {
  if (!require_runtime()) return;
  const Planted planted = expect_first("top_allocator", {"allocate megabytes=1500 size=20000"});
  const Json& top = planted.process["allocations"]["sites"][0];
  CHECK(top["type"] == "System.Byte[]");
  CHECK(top["method"] == "Target.Memory.Allocate");
  CHECK(top["bytes"].get<double>() == Approx(1500.0 * (1 << 20)).epsilon(0.03));
}

TEST_CASE("lost events are found, as many as TraceEvent counts") {
  if (!require_runtime() || !require_tool("dotnet-trace")) return;
  const TempDir folder;
  Target target;
  record_with_dotnet_trace(target, folder / "a.nettrace",
                           {"--providers", "Test-Numbers:0x3:5", "--buffersize", "1"},
                           [&] { target.command("emit count=200000"); });
  const Json process = process_in({folder.path()});
  CHECK(kinds_of(process).starts_with("lost_events"));
  const Verdict verdict = judge(folder / "a.nettrace");
  CHECK(process["lost"] == verdict.lost);
  CHECK(process["events"] == verdict.events - verdict.rundown_events);
}

TEST_CASE("another tool's sampler is found, and its samples still make a profile") {
  if (!require_runtime() || !require_tool("dotnet-trace")) return;
  const TempDir folder;
  Target target;
  target.command("sleepers count=100");
  record_with_dotnet_trace(
      target, folder / "a.nettrace",
      {"--providers", "Microsoft-DotNETCore-SampleProfiler,Microsoft-Windows-DotNETRuntime:0x1:4"},
      [&] { target.command("split seconds=2"); });
  const Json process = process_in({folder.path()});
  CHECK(kinds_of(process).starts_with("tracing_cost"));
  CHECK(process["gc"]["pause_ms"]["count"] == process["gc"]["collections"]);

  const auto time_under = [&](const char* method) {
    return row_with(process["cpu"]["methods"], "method", method)["total_ms"].get<double>();
  };
  CHECK(time_under("Target.Cpu.Heavy") > time_under("Target.Cpu.Light"));
  CHECK(time_under("Target.Cpu.Split") > 0.8 * process["cpu"]["total_ms"].get<double>());
  CHECK(process["blocked"]["methods"][0]["method"] == "Target.Threads.SleepForEver");
  const Json sleepers = row_with(process["thread_groups"], "name", "Target.Threads.SleepForEver");
  CHECK(sleepers["threads"] == 100);
  CHECK(sleepers["idle"] == 100);
  CHECK(sleepers["busiest"].empty());
}

TEST_CASE("a healthy web app has no findings, from its start on and under load", "[healthy]") {
  if (!require_runtime()) return;
  Daemon daemon(R"(
discovery: {listen: '${FOLDER}/port.sock'}
sinks: {disk: {type: file, directory: '${TRACES}'}}
policies:
  light: {presets: [gc, thread-pool, startup], sinks: [disk]}
  deep: {presets: [allocations, contention, waits, exceptions], stacks: true, sinks: [disk]}
)");
  {
    Shop shop({.environment = {{"DOTNET_DiagnosticPorts", daemon.folder() / "port.sock"}}});
    const uint16_t port = shop.port();
    REQUIRE(shop.get("/products/1").status == 200);
    std::vector<std::jthread> clients;
    clients.reserve(4);
    for (int client = 0; client < 4; ++client) {
      clients.emplace_back([port] {
        for (int request = 0; request < 500; ++request)
          http_get(port, request % 50 == 0 ? "/orders/9" : "/products/7");
      });
    }
    clients.clear();
    REQUIRE(daemon.stop() == 0);
  }
  const Json process = process_in({daemon.traces()});
  INFO(process["findings"].dump(2));
  CHECK(kinds_of(process).empty());
  CHECK(row_with(process["exceptions"], "type", "System.Collections.Generic.KeyNotFoundException")["count"] ==
        40);

  const Json& startup = process.at("startup");
  CHECK(startup["served_request"] == true);
  CHECK(startup["ms"] < process["duration_ms"]);
  CHECK(startup["ready_to_run_methods"] > startup["jit_ms"]["count"]);
  CHECK(startup["jit_ms"]["count"] > 50);
  const Json kestrel = row_with(startup["steps"], "name", "Microsoft.AspNetCore.Server.Kestrel.Core");
  CHECK(kestrel["ms"] > 0);
  CHECK(row_with(startup["steps"], "name", "libclrjit.so")["at_ms"] < kestrel["at_ms"]);
  CHECK(kestrel["at_ms"] < row_with(startup["steps"], "name", "First request began")["at_ms"]);
}

TEST_CASE("GC and JIT figures agree with TraceEvent's") {
  const int runtime = GENERATE(6, 10);
  if (!require_runtime(runtime) || !require_tool("dotnet-trace")) return;
  const TempDir folder;
  // TraceEvent follows one request to suspend at a time, and a background collection's can overlap another's.
  Target target({.runtime = runtime, .environment = {{"DOTNET_gcConcurrent", "0"}}});
  record_with_dotnet_trace(
      target, folder / "a.nettrace", {"--providers", "Microsoft-Windows-DotNETRuntime:0x19:5"}, [&] {
        for (const char* line : {"retain megabytes=40", "gc count=3", "allocate megabytes=200",
                                 "slow-suspend ms=50", "giant branches=500", "gc"})
          target.command(line);
      });
  const Json process = process_in({folder.path()});
  const Verdict verdict = judge(folder / "a.nettrace");

  std::vector<int> generations(3);
  double paused = 0;
  double longest_suspension = 0;
  for (const Verdict::Collection& collection : verdict.collections) {
    ++generations.at(static_cast<size_t>(collection.generation));
    paused += collection.pause_ms;
    longest_suspension = std::max(longest_suspension, collection.suspend_ms);
  }
  const Json& gc = process["gc"];
  CHECK(gc["collections"] == verdict.collections.size());
  CHECK(gc["generations"] == generations);
  CHECK(gc["pause_ms"]["total"].get<double>() == Approx(paused).epsilon(0.02));
  CHECK(gc["suspend_ms"]["max"].get<double>() == Approx(longest_suspension).margin(0.01));

  double compiling = 0;
  double longest_compilation = 0;
  size_t compiled = 0;
  for (const Verdict::Compilation& method : verdict.compilations) {
    compiling += method.ms;
    longest_compilation = std::max(longest_compilation, method.ms);
    if (method.ms > 0) ++compiled;
  }
  const Json& jit = process["jit"]["compile_ms"];
  CHECK(jit["count"] == compiled);
  CHECK(jit["total"].get<double>() == Approx(compiling).margin(0.05));
  CHECK(jit["max"].get<double>() == Approx(longest_compilation).margin(0.01));
}

}  // namespace ep::test
