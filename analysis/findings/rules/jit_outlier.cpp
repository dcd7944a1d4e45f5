#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

// A collection holds up a compilation too, which is not the method's fault.
Nanos paused_within(const Moment& moment, const Timeline& timeline) {
  Nanos paused = 0;
  for (const auto& [pause, use, label] : timeline.spans) {
    const Timestamp from = std::max(pause.start, moment.start);
    const Timestamp until = std::min(pause.start + pause.length, moment.start + moment.length);
    if (use == Use::gc && until > from) accumulate(paused, until - from);
  }
  return paused;
}

}  // namespace

Findings find_jit_outliers(const Aggregates& process) {
  Findings findings;
  constexpr Nanos outlier = 500 * millisecond;
  size_t found = 0;
  for (const Compilation& slow : process.jit.slowest) {
    if (slow.moment.length < outlier || found == max_of_one_kind) break;
    const Nanos own_time = slow.moment.length - paused_within(slow.moment, process.timeline);
    if (own_time < outlier) continue;
    ++found;
    const std::string size = slow.il_bytes == 0 ? "" : ", " + format_size(slow.il_bytes) + " of IL";
    findings.push_back(
        {.kind = "jit_outlier",
         .text = fmt::format("Compiling {} ({}{}) took {}; the median method took {}.", slow.method,
                             slow.tier, size, format_duration(slow.moment.length),
                             format_duration(process.jit.compile.percentile(50))),
         .meaning = "The first call of a method waits for its compilation; later tiers only take CPU.",
         .advice = "Split the method, precompile it with ReadyToRun, or call it once before taking traffic.",
         .worst = slow.moment,
         .cost = own_time});
  }
  return findings;
}

}  // namespace ep::report
