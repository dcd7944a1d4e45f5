// Real storms under a budget. The policies have no counters, so the totals come from the windows alone.
#include "base/text.hpp"
#include "tests/daemon/helpers.hpp"
#include "tests/report/helpers.hpp"

namespace ep::test {
namespace {

constexpr const char* stormy_policy =
    "  stormy: {presets: [gc, contention, exceptions], stacks: true, budget: 0.5%, sinks: [disk]}\n";

Json budget_of(const DaemonStatus& status) {
  const Json recordings = Json::parse(status.json)["recordings"];
  return recordings.empty() ? Json::object() : recordings[0].value("budget", Json::object());
}

void wait_for_windows(const Daemon& daemon, int count) {
  const int before = budget_of(daemon.status()).value("windows", 0);
  for (int windows = before + 1; windows <= before + count; ++windows)
    daemon.wait_for_status(
        [&](const DaemonStatus& now) { return budget_of(now).value("windows", 0) >= windows; });
}

// Ends the storm and the daemon, and gives the app's own count.
double end_storm(Daemon& daemon, Target& target, std::string_view command = "calm") {
  target.command(command);
  const double count = std::stod(target.command("join"));
  const DaemonStatus status =
      daemon.wait_for_status([](const DaemonStatus& now) { return budget_of(now)["sampled"] == false; });
  CHECK(status.recordings.at(0).lost == 0);
  CHECK(warnings_of(status.recordings.at(0)).empty());
  finish(daemon);
  return count;
}

// The margin is wide, because a busy machine makes a storm uneven.
void check_near(double estimate, double count) {
  CHECK(estimate > count / 2);
  CHECK(estimate < count * 2);
}

}  // namespace

TEST_CASE("an exception storm is sampled and scaled, and other events stay whole", "[storms]") {
  if (!require_runtime(11)) return;
  Daemon daemon(policy_file(stormy_policy));
  Target target({.runtime = 11, .tmpdir = daemon.tmpdir()});
  daemon.wait_for("stormy");
  target.wait_for_commands();
  target.command("throw type=System.TimeoutException");
  target.command("background exception-storm");
  wait_for_windows(daemon, 2);
  CHECK_CONTAINS(daemon.command({"status"}).output, "sampled to keep to its budget of 0.5%");
  target.command("gc count=3");
  target.command("convoy threads=2 rounds=1 hold=500");
  wait_for_windows(daemon, 4);
  const double thrown = end_storm(daemon, target);

  const Json process = process_in({daemon.traces()});
  check_near(process["exception_count"], thrown);
  CHECK(!contains(kinds_of(process), "lost_events"));
  const Json finding = row_with(process["findings"], "kind", "exception_storm");
  CHECK_CONTAINS(finding["text"].get<std::string>(), "by a sample of them");
  CHECK(finding["culprit"] == "Target.Storms.Reject");
  CHECK(row_with(process["exceptions"], "type", "System.TimeoutException")["count"] == 1);
  CHECK(process["lock_wait_ms"]["max"] > 100);
  CHECK(process["gc"]["collections"] >= 3);
  CHECK(process["sampled_events"].size() == 1);

  const Outcome folded =
      eventpiped({"convert", daemon.traces(), "--to", "folded", "--profile", "exceptions"});
  double in_profile = 0;
  for (const std::string_view line : split(trim(folded.output), '\n'))
    in_profile += std::stod(std::string(line.substr(line.rfind(' '))));
  CHECK(in_profile == process["exception_count"]);
  CHECK_CONTAINS(folded.errors, "estimate");
}

TEST_CASE("a lock storm is sampled and scaled, and the waits that a window cuts are no deadlock",
          "[storms]") {
  if (!require_runtime(8)) return;
  Daemon daemon(policy_file(stormy_policy));
  Target target({.runtime = 8, .tmpdir = daemon.tmpdir()});
  daemon.wait_for("stormy");
  target.command("background lock-storm");
  wait_for_windows(daemon, 6);
  const double waits = end_storm(daemon, target);

  const Json process = process_in({daemon.traces()});
  check_near(process["lock_wait_count"], waits);
  CHECK(!contains(kinds_of(process), "lost_events"));
  CHECK(!contains(kinds_of(process), "deadlock"));
  const Json finding = row_with(process["findings"], "kind", "hot_lock");
  CHECK(finding["culprit"] == "Target.Storms.PassGate");
  CHECK_CONTAINS(finding["text"].get<std::string>(), "a sample of the waits");
}

TEST_CASE("a flood that overflows the app's buffer is in the weights, and is no loss", "[storms]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("flood", "budget: 2%, buffer: 4MiB")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "flood");
  target.command("background flood seconds=600");
  wait_for_windows(daemon, 2);
  CHECK(end_storm(daemon, target, "stop") > 0);
  const Json process = process_in({daemon.traces()});
  CHECK(kinds_of(process).empty());
  CHECK(process["sampled_events"] == Json::array({"Numbered"}));
}

}  // namespace ep::test
