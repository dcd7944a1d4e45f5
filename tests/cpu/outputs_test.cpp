#include "base/text.hpp"
#include "tests/cpu/profiles.hpp"

namespace ep::test {

TEST_CASE("a 4:1 split between activities that share a method is found", "[activities]") {
  const std::string_view sampler = GENERATE(fast_kernel, fast_runtime);
  CAPTURE(sampler);
  const int runtime = sampler == fast_kernel ? 9 : 10;
  if (!require_runtime(runtime) || (sampler == fast_kernel && !require_events_on_cpus())) return;
  Daemon daemon(policy_file(cpu_policy("cpu", sampler, "presets: [activities]")), {.start = false});
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  target.command("activities seconds=0.1");
  daemon.start();
  daemon.wait_for("cpu");
  // Not all of the events are samples, so their count says little.
  const double until = cpu_milliseconds(target) + (sampler == fast_kernel ? 1500 : 6000);
  while (cpu_milliseconds(target) < until) target.command("activities seconds=0.5");
  finish(daemon);
  const Folded profile(daemon, "cpu", {"--by", "activity"});
  INFO(profile.text());
  fmt::print("{}: ", sampler);
  CHECK(profile.split("checkout", "browse") == Approx(80).margin(5));
  CHECK(profile.milliseconds("checkout") + profile.milliseconds("browse") >
        0.9 * profile.milliseconds("Cpu.Shared"));
  std::set<std::string> pairs;
  for (const JsonLine& sample : events_of(daemon, "cpu")) {
    pairs.insert(sample.fields.at("RootActivity") + sample.fields.at("Activity"));
  }
  // From .NET 10, a parent that is not sampled has no children.
  CHECK(pairs.contains(R"("checkout""step")") == (runtime < 10));
  CHECK(pairs.contains(R"("checkout""checkout")"));
}

TEST_CASE("requests are named by their routes, and the app's trace sampling is left alone", "[activities]") {
  if (!require_runtime() || !require_events_on_cpus()) return;
  Daemon daemon(policy_file(cpu_policy("cpu", fast_kernel, "presets: [activities]")), {.start = false});
  Shop shop({.tmpdir = daemon.tmpdir()});
  REQUIRE(shop.get("/recorded").status == 200);
  REQUIRE(contains(shop.get("/recorded").body, "false"));
  shop.get("/checkout/1");
  daemon.start();
  daemon.wait_for("cpu");
  for (const double until = cpu_milliseconds(shop) + 1500; cpu_milliseconds(shop) < until;) {
    REQUIRE(shop.get("/orders/1").status == 200);
    REQUIRE(shop.get("/search/teapot").status == 200);
    REQUIRE(contains(shop.get("/recorded").body, "false"));
  }
  finish(daemon);
  std::set<std::string> roots;
  for (const std::string& line : lines_of(Folded(daemon, "cpu", {"--by", "activity"}).text())) {
    roots.insert(line.substr(0, line.find(';')));
  }
  const std::string names = join(std::vector(roots.begin(), roots.end()), "\n");
  CHECK_CONTAINS(names, "GET /orders/{id}");
  CHECK_CONTAINS(names, "GET /search/{term}");
  CAPTURE(names);
  CHECK(!contains(names, "teapot"));
}

TEST_CASE("TraceEvent, dotnet-trace and pprof read the samples", "[readers]") {
  const std::string_view sampler = GENERATE(fast_kernel, fast_runtime);
  CAPTURE(sampler);
  if (!require_runtime() || !require_tool("dotnet-trace") || !require_tool("go")) return;
  if (sampler == fast_kernel && !require_events_on_cpus()) return;
  Daemon daemon(policy_file(fmt::format("  cpu: {{cpu: {{{}}}, sinks: [disk, profiles]}}\n", sampler), "",
                            "  profiles: {type: file, format: pprof, directory: '${TRACES}/pprof'}\n"),
                {.start = false});
  Target target({.tmpdir = daemon.tmpdir()});
  daemon.start();
  work_until(daemon, "cpu", 200, target, "split seconds=1");
  finish(daemon);

  const Verdict verdict = judge_policy(daemon, "cpu");
  CHECK(verdict.count_with_stacks("Microsoft-DotNETCore-SampleProfiler") >= 150);
  CHECK(verdict.methods.contains("Target.Cpu.Heavy"));
  const std::string trace = daemon.files("cpu").at(0);
  // It counts the time between a thread's samples, so threads that hardly ran can rank as high.
  CHECK_CONTAINS(run_ok({find_program("dotnet-trace"), "report", trace, "topN", "-n", "20"}), "Cpu.Burn");
  const std::string converted = daemon.folder() / "converted.pb.gz";
  run_ok({eventpiped_path(), "convert", trace, "--to", "pprof", "-o", converted});
  for (const std::string& profile : {converted, daemon.files("cpu", ".pb.gz").at(0)}) {
    const std::string top = run_ok({"go", "tool", "pprof", "-top", profile});
    CHECK_CONTAINS(top, "Type: cpu");
    CHECK_CONTAINS(top, "Cpu.Heavy");
  }
}

}  // namespace ep::test
