#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

// A collection holds up a compilation too, which is not the method's fault.
Nanos paused_within(const Interval& interval, const Timeline& timeline) {
  Nanos paused = 0;
  for (const auto& [pause, category, label] : timeline.spans) {
    const Timestamp from = std::max(pause.start, interval.start);
    const Timestamp until = std::min(pause.start + pause.length, interval.start + interval.length);
    if (category == TimeCategory::gc && until > from) accumulate(paused, until - from);
  }
  return paused;
}

}  // namespace

Findings find_jit_outliers(const Aggregates& process) {
  Findings findings;
  constexpr Nanos outlier = 500 * millisecond;
  size_t found = 0;
  for (const Compilation& slow : process.jit.slowest) {
    if (slow.interval.length < outlier || found == max_of_one_kind) break;
    const Nanos own_time = slow.interval.length - paused_within(slow.interval, process.timeline);
    // The compiler cannot spend that long on a small method, so its thread was waiting or had no core.
    const bool is_small = slow.il_bytes > 0 && slow.il_bytes < kibibyte;
    // No call waits for tier 1, which is compiled in the background.
    const bool is_harmless = slow.tier.starts_with("tier 1") && own_time < 10 * outlier;
    if (own_time < outlier || is_small || is_harmless) continue;
    ++found;
    const std::string size = slow.il_bytes == 0 ? "" : ", " + format_size(slow.il_bytes) + " of IL";
    findings.push_back(
        {.kind = "jit_outlier",
         .text = fmt::format("Compiling {} ({}{}) took {}; the median method took {}.",
                             analysis::method_display(slow.method), slow.tier, size,
                             format_duration(slow.interval.length),
                             format_duration(process.jit.compile.percentile(50))),
         .meaning = "The first call of a method waits for its compilation; later tiers only take CPU.",
         .advice = "Split the method, precompile it with ReadyToRun, or call it once before taking traffic.",
         .next = read_next(process, "report", since_option(process, slow.interval.start)),
         .culprit = as_in_source(slow.method),
         .period = {slow.interval.start, slow.interval.start + slow.interval.length},
         .worst = slow.interval,
         .cost = own_time});
  }
  return findings;
}

}  // namespace ep::report
