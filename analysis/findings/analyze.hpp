#pragma once

#include "analysis/aggregates/aggregate.hpp"
#include "analysis/findings/finding.hpp"

namespace ep::report {

struct ProcessReport : Aggregates {
  Findings findings;  // the app's problems, costliest first, then those of the tracing
  std::vector<Note> missing;
  std::vector<Note> caveats;
  std::vector<Check> checks;
};

// Applies every rule.
ProcessReport diagnose(Aggregates process);

// One report for each process that has events in the range: those with findings first, then in order of time.
// It holds them all at once, which a Fleet does not.
Result<std::vector<ProcessReport>> analyze(const analysis::Traces& traces,
                                           const AnalysisOptions& options = {});

}  // namespace ep::report
