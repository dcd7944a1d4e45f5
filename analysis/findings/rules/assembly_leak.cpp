#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_assembly_leak(const Aggregates& process) {
  const auto growth = assembly_growth(process);
  if (!growth || growth->may_be_warm_up()) return {};
  return {
      blame({.kind = "assembly_leak",
             .text = "Assemblies leak: loaded ones " + describe_count(*growth),
             .meaning = "An assembly stays in memory unless its load context is collectible and is unloaded.",
             .advice = "Cache generated code, such as an XmlSerializer with overrides or a compiled script.",
             .next = record_next(process, "--clrevents loader"),
             .confidence = Confidence::likely,
             .period = growth->period,
             .cost = growth->period.length()},
            caller_of(Callee::assembly_loader, process, *growth), "loaded by",
            "the trace does not show which method loads them")};
}

}  // namespace ep::report
