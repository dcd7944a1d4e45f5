// Real apps that crash, or that run into a real cgroup's limit.
#include <unistd.h>

#include <csignal>

#include "tests/report/helpers.hpp"
#include "tests/support/memory_cgroup.hpp"

namespace ep::test {
namespace {

const std::string ending_policy = R"(
discovery: {directories: ['${TMPDIR}']}
policies:
  all: {presets: [counters, exceptions], stacks: true, sinks: [disk]}
sinks:
  disk: {type: file, directory: '${TRACES}'}
)";

class EndingApp : public App {
 public:
  EndingApp(const AppOptions& options, const std::string& style, const std::string& incident)
      : App(options, tool_path(fmt::format("runtimes/{}", options.runtime)),
            tool_path("incidents/release/Incidents.dll"), {style, incident}) {
    next_line(patience);
  }
};

Environment crash_reports_in(const std::string& folder) {
  return {{"DOTNET_DbgEnableMiniDump", "1"},
          {"DOTNET_EnableCrashReportOnly", "1"},
          {"DOTNET_DbgMiniDumpName", folder + "/%e.%p.%t"}};
}

// Starts the app's incident, and gives the report once the app has ended.
Json report_of_ending(Daemon& daemon, EndingApp& app) {
  daemon.wait_for_events("all", 20);
  app.process().write("\n");
  app.process().wait(5 * patience);
  daemon.wait_for_log("ended with");
  daemon.stop();
  return process_in({daemon.traces()});
}

}  // namespace

TEST_CASE("a crash report names the exception and the app's method", "[endings]") {
  const auto [runtime, style, incident, words] = GENERATE(table<int, std::string, std::string, std::string>({
      {8, "threads", "unhandled", "an unhandled System.FormatException, thrown in Incidents.Crashes.Import."},
      {10, "async", "fail-fast",
       "FailFast (System.ExecutionEngineException), called by Incidents.Crashes.AuditAsync"},
      {10, "async", "segfault", "called by Incidents.Crashes.MeasureAsync"},
      {11, "threads", "abort", "SIGABRT in native code (abort in libc.so.6), called by Incidents."},
  }));
  CAPTURE(runtime, incident);
  if (!require_runtime(runtime)) return;
  Daemon daemon(ending_policy);
  const TempDir reports;
  EndingApp app(
      {.runtime = runtime, .tmpdir = daemon.tmpdir(), .environment = crash_reports_in(reports.path())}, style,
      incident);
  daemon.wait_for("all");
  CHECK(!contains(daemon.command({"status"}).output, "Crash reports are off"));
  const Json finding = report_of_ending(daemon, app)["findings"].at(0);
  INFO(finding.dump(2));
  CHECK(finding["kind"] == "abnormal_exit");
  CHECK(contains(finding["text"].get<std::string>(), words));
}

TEST_CASE("without crash reports a crash is still reported, with the variables that turn them on",
          "[endings]") {
  if (!require_runtime()) return;
  const std::string variables = "DOTNET_DbgEnableMiniDump=1 DOTNET_EnableCrashReportOnly=1";
  Daemon daemon(ending_policy);
  EndingApp app({.tmpdir = daemon.tmpdir()}, "threads", "unhandled");
  daemon.wait_for("all");
  CHECK(contains(daemon.command({"status"}).output, variables));
  const Json finding = row_with(report_of_ending(daemon, app)["findings"], "kind", "abnormal_exit");
  CHECK(contains(finding["advice"].get<std::string>(), variables));
}

TEST_CASE("a throw before an exit or a SIGTERM is no finding", "[endings]") {
  const std::string incident = GENERATE("throw-then-exit", "throw-then-sigterm");
  CAPTURE(incident);
  if (!require_runtime()) return;
  Daemon daemon(ending_policy);
  EndingApp app({.tmpdir = daemon.tmpdir()}, "threads", incident);
  daemon.wait_for_events("all", 20);
  app.process().write("\n");
  // The app is not collected yet, so that its exit status can be read on any kernel.
  daemon.wait_for_log("ended with");
  daemon.stop();
  CHECK(!contains(kinds_of(process_in({daemon.traces()})), "abnormal_exit"));
}

TEST_CASE("an app that is stopped together with the daemon has not crashed", "[endings]") {
  if (!require_runtime()) return;
  Daemon daemon(ending_policy);
  const EndingApp app({.tmpdir = daemon.tmpdir()}, "threads", "idle");
  daemon.wait_for_events("all", 20);
  kill(daemon.pid(), SIGTERM);
  app.signal(SIGTERM);
  CHECK(daemon.process().wait() == 0);
  CHECK(!contains(kinds_of(process_in({daemon.traces()})), "abnormal_exit"));
}

TEST_CASE("a kill at a real cgroup's limit is named as one", "[endings]") {
  if (!require_runtime() || !require_root()) return;
  // Under a smaller limit the counters are held back, and too few events come.
  const MemoryCgroup cgroup("192M");
  if (!cgroup.is_usable()) return;
  Daemon daemon(ending_policy);
  EndingApp app({.tmpdir = daemon.tmpdir(), .launcher = cgroup.launcher()}, "threads", "oom");
  const Json finding = report_of_ending(daemon, app)["findings"].at(0);
  INFO(finding.dump(2));
  CHECK(finding["kind"] == "oom_kill");
  CHECK(contains(finding["text"].get<std::string>(),
                 "was killed for lack of memory (OOM) at its container's limit of 192MiB"));
}

}  // namespace ep::test
