#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

std::string time_to_descriptor_limit(const SystemHistory& system, const Growth& growth) {
  if (system.descriptor_limit == 0) return "";
  const double seconds = (static_cast<double>(system.descriptor_limit) - growth.to) / growth.rate();
  if (seconds < 1) return fmt::format(", and have reached the limit of {}", grouped(system.descriptor_limit));
  return fmt::format(", and would reach the limit of {} in about {}", grouped(system.descriptor_limit),
                     format_duration(cost_of(1, seconds * second)));
}

}  // namespace

Findings find_descriptor_leak(const Aggregates& process) {
  const auto growth = descriptor_growth(process);
  if (!growth || growth->may_be_warm_up()) return {};
  const SystemHistory& system = process.history.system;
  const std::string kind = system.newest_descriptors.empty() ? "" : ", mostly " + system.newest_descriptors;
  return {blame({.kind = "descriptor_leak",
                 .text = fmt::format("File descriptors leak{}: open ones {}{}", kind, describe_count(*growth),
                                     time_to_descriptor_limit(system, *growth)),
                 .meaning = "At the limit, every new file, connection or assembly fails. A growing number of "
                            "clients looks the same.",
                 .advice = "Dispose each stream, socket and response, and share one HttpClient.",
                 .next = record_next(process, "--preset allocations"),
                 .confidence = Confidence::likely,
                 .period = growth->period,
                 .cost = growth->period.length()},
                descriptor_suspect(process, *growth), "opened in",
                "the trace does not show which method opens them")};
}

}  // namespace ep::report
