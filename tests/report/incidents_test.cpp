// The incidents whose signs do not depend on getting a core, under the built-in default. incidents.py runs
// them all.
#include <list>
#include <thread>

#include "base/text.hpp"
#include "tests/report/helpers.hpp"

namespace ep::test {
namespace {

struct Incident {
  int runtime;
  std::string style;
  std::string name;
  std::string kind;
  std::vector<std::string> words;  // of its sentence
};

class IncidentApp : public App {
 public:
  IncidentApp(const Incident& incident, const std::string& tmpdir)
      : App({.tmpdir = tmpdir}, tool_path(fmt::format("runtimes/{}", incident.runtime)),
            tool_path("incidents/release/Incidents.dll"), {incident.style, incident.name}) {
    next_line(patience);
  }
};

}  // namespace

TEST_CASE("the built-in default names real incidents", "[incidents]") {
  if (!require_runtime(8) || !require_runtime()) return;
  const std::vector<Incident> incidents{
      {8,
       "threads",
       "deadlock",
       "deadlock",
       {"A deadlock", "Incidents.Worker.Receive", "Incidents.Worker.Send"}},
      {10, "async", "deadlock", "deadlock", {"A deadlock", "Service.ReserveAsync", "Service.RefundAsync"}},
      {10, "threads", "forced-gc", "forced_gc", {"GC.Collect forced"}},
      {8, "async", "timers", "timer_leak", {"Timers leak"}},
      {10, "threads", "crash", "abnormal_exit", {"ended abnormally"}},
      {8, "threads", "event-hang", "hang", {"4 threads", "an event in Incidents.Stalls.Approve"}},
      {10, "async", "finalizer", "blocked_finalizer", {"a task in Incidents.Stalls.Release"}},
      {10, "threads", "rw-deadlock", "deadlock", {"A likely deadlock", "Stalls.Debit", "Stalls.Credit"}},
      {10, "async", "idle", "", {}}};
  const TempDir folder;
  const std::string tmpdir = folder.shared_folder("tmp");
  Subprocess daemon({eventpiped_path(), "run", "--state-directory", folder / "state"},
                    {.environment = {{"TMPDIR", tmpdir}}, .directory = folder.path()});
  std::list<IncidentApp> apps;
  for (const Incident& incident : incidents) apps.emplace_back(incident, tmpdir);

  Json processes;
  const auto holds_for_all = [&](const std::function<bool(const Incident&, const Json&)>& condition) {
    const Outcome outcome = eventpiped({"report", folder / "traces", "--format", "json"});
    if (outcome.status != 0) return false;
    processes = Json::parse(outcome.output)["processes"];
    auto app = apps.begin();
    return std::ranges::all_of(incidents, [&](const Incident& incident) {
      const pid_t pid = (app++)->pid();
      return std::ranges::any_of(processes, [&](const Json& process) {
        return process["pid"] == pid && condition(incident, process);
      });
    });
  };
  const auto wait_for_all = [&](const std::function<bool(const Incident&, const Json&)>& condition) {
    return wait_until([&] {
      std::this_thread::sleep_for(std::chrono::seconds(1));  // a report takes CPU from the apps
      return holds_for_all(condition);
    });
  };
  REQUIRE(wait_for_all([](const Incident&, const Json& process) { return process["duration_ms"] > 7000; }));
  for (IncidentApp& app : apps) app.process().write("\n");

  // A loaded machine can add findings of slow compilations and pauses, so these need not be the first.
  const bool named = wait_for_all([](const Incident& incident, const Json& process) {
    const auto names_it = [&](const Json& finding) {
      const std::string text = finding["text"];
      return finding["kind"] == incident.kind && finding["since_ms"] > 4000 &&
             std::ranges::all_of(incident.words,
                                 [&](const std::string& word) { return contains(text, word); });
    };
    if (!incident.kind.empty()) return std::ranges::any_of(process["findings"], names_it);
    return row_with(process["checks"], "topic", "timers")["verdict"] == "well" &&
           row_with(process["checks"], "topic", "locks")["verdict"] != "found";
  });
  Json findings;
  for (const Json& process : processes) findings.push_back(process["findings"]);
  INFO(findings.dump(2));
  CHECK(named);
}

}  // namespace ep::test
