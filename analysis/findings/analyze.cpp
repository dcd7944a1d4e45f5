#include "analysis/findings/analyze.hpp"

#include <algorithm>

#include "analysis/findings/causes.hpp"
#include "analysis/findings/checks.hpp"
#include "analysis/findings/notes.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/warm_up.hpp"

namespace ep::report {

ProcessReport diagnose(Aggregates process) {
  Findings findings;
  const auto apply = [&](Rule* rule) { std::ranges::move(rule(process), std::back_inserter(findings)); };
  std::ranges::for_each(app_rules, apply);
  const std::vector<Note> warm_up = set_aside_warm_up(process, findings);
  findings = with_effects_under_causes(std::move(findings));
  std::ranges::stable_sort(findings, std::greater{}, &Finding::cost);
  std::ranges::for_each(tracing_rules, apply);
  std::vector<Note> missing = find_missing(process);
  std::vector<Note> caveats = find_caveats(process);
  caveats.insert(caveats.end(), warm_up.begin(), warm_up.end());
  std::vector<Check> checks = list_checks(process, findings);
  return {std::move(process), std::move(findings), std::move(missing), std::move(caveats), std::move(checks)};
}

Result<std::vector<ProcessReport>> analyze(const analysis::Traces& traces, const AnalysisOptions& options) {
  const auto processes = processes_in(traces, options.range);
  if (!processes) return processes.error();
  std::vector<ProcessReport> reports;
  reports.reserve(processes->size());
  for (const ProcessTraces& process : *processes) {
    auto figures = aggregate(process, options);
    if (!figures) return figures.error();
    reports.push_back(diagnose(std::move(*figures)));
  }
  std::ranges::stable_partition(reports,
                                [](const ProcessReport& report) { return !report.findings.empty(); });
  return reports;
}

}  // namespace ep::report
