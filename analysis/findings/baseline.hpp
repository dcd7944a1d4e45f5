#pragma once

#include "analysis/aggregates/merged.hpp"
#include "analysis/findings/analyze.hpp"

namespace ep::report {

struct Change {
  enum class Verdict : uint8_t { worse, better, same };
  std::string_view key;
  std::string label;
  std::string_view unit;
  double before = 0;
  double after = 0;
  double floor = 0;
  Verdict verdict = Verdict::same;
};

// In bytes a second.
struct GrownSite {
  std::string type;
  std::string method;
  double before = 0;
  double after = 0;
};

struct Comparison {
  std::string name;
  size_t runs = 0;
  size_t baseline_runs = 0;
  std::vector<Change> changes;
  std::vector<std::string> notes;
  FlameGraph cpu;                      // CPU time in each second
  std::vector<GrownSite> allocations;  // the largest growth first
};

struct Baseline {
  std::vector<Comparison> comparisons;
  std::vector<std::string> unpaired;

  size_t regressions() const;
};

// A change counts when it exceeds both this share of the baseline and its measure's floor.
constexpr double significant_change = 0.2;

// What a comparison needs of the processes that have one name.
struct Runs {
  MergedFigures merged;
  std::vector<std::vector<double>> readings;  // of each measure

  void add(const ProcessReport& process);
};
using RunsByName = std::map<std::string, Runs>;

// Processes pair by name, or directly when each side has only one name. Several runs give medians.
Baseline compare(const RunsByName& old_runs, const RunsByName& new_runs);

}  // namespace ep::report
