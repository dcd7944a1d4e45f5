#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_cpu_throttling(const Aggregates& process) {
  const auto throttling = cpu_throttling(process);
  if (!throttling || throttling->may_be_warm_up) return {};
  const SystemHistory& system = process.history.system;
  const Period& period = throttling->period;
  const double share = system.throttled.mean(period);
  const double used = system.cores.mean(period);
  const std::string limit = rounded(system.core_limit);
  Finding finding{
      .kind = "cpu_throttling",
      .text = fmt::format("The container's CPU limit of {} cores throttled it in {} of the periods for {}, "
                          "while the process used {} cores",
                          limit, percent(share), format_duration(period.length()), rounded(used)),
      .meaning = "When a period's quota is used up, every thread in the cgroup stands still until the next.",
      .advice = "Raise the CPU limit, or do less work at once.",
      .next = profile_next(process, "cpu", period.since),
      .period = period,
      .cost = cost_of(1, share * static_cast<double>(period.length())),
      .detail_as_effect =
          fmt::format(" at the container's limit of {} cores in {} of the periods", limit, percent(share))};
  // Each throttled period used a whole quota.
  if (used < share * system.core_limit / 2) {
    finding.text += "; other processes in its cgroup used the rest.";
    return {finding};
  }
  const Suspect suspect = cpu_suspect(process, *throttling, used * static_cast<double>(period.length()) / 2);
  return {blame(std::move(finding), suspect, "in", "no one method accounts for that")};
}

}  // namespace ep::report
