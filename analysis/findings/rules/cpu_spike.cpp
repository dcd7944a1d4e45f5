// A rise in CPU use that one method accounts for. It has three kinds, by what the samples show.
#include <algorithm>

#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

double cores_of_busiest_thread(const Aggregates& process, const Period& period) {
  double most = 0;
  for (const ThreadGroup& group : process.thread_groups) {
    for (const ThreadRow& thread : group.busiest) most = std::max(most, thread.cpu_series.sum(period));
  }
  return most / ratio(period.length(), millisecond);
}

uint64_t samples_in(const CpuSection& cpu, double time) {
  if (cpu.profile.total == 0) return 0;
  const double share = std::clamp(time / static_cast<double>(cpu.profile.total), 0.0, 1.0);
  return static_cast<uint64_t>(share * static_cast<double>(cpu.profile.flame.front().samples));
}

}  // namespace

Findings find_cpu_spike(const Aggregates& process) {
  const auto rise = cpu_rise(process);
  if (!rise || is_spent_collecting(process, *rise)) return {};
  const double excess = rise->excess() * second;
  const Suspect suspect = cpu_suspect(process, *rise, excess);
  if (!suspect) return {};

  Finding finding{
      .kind = "cpu_spike",
      .text = fmt::format("CPU use rose from {} to {} cores for {}", rounded(rise->before),
                          rounded(rise->during), format_duration(rise->period.length())),
      .meaning = fmt::format("That method, with what it calls, accounts for {} of the rise, by about {}.",
                             percent(std::min(suspect.excess / excess, 1.0)),
                             counted(samples_in(process.cpu, suspect.excess), "sample")),
      .advice = "Look at what changed in its input, or in how often it is called.",
      .next = profile_next(process, "cpu", rise->period.since),
      .period = rise->period,
      .cost = cost_of(1, excess)};
  const double one_thread = cores_of_busiest_thread(process, rise->period);
  std::string_view link = "in";
  if (suspect.regex_share >= 0.6) {
    finding.kind = "runaway_regex";
    finding.advice =
        "Give the Regex a timeout, remove nested quantifiers, or use RegexOptions.NonBacktracking.";
    link = "in a regular expression (Regex) run by";
  } else if (one_thread >= 0.8 && rise->during - rise->before < 1.3 * one_thread) {
    finding.kind = "spinning_thread";
    finding.advice = "Look for a loop that never ends, or that polls without waiting.";
    link = "with one thread spinning in";
  }
  return {blame(std::move(finding), suspect, link, "")};
}

}  // namespace ep::report
