#pragma once

#include "analysis/findings/baseline.hpp"

namespace ep::report {

struct Report {
  std::vector<ProcessReport> processes;
  std::optional<Baseline> baseline;
  bool is_brief = false;  // text and JSON then have only the findings, and what was looked for
  bool has_raw_names = false;
};

std::string to_text(const Report& report);
std::string to_json(const Report& report);
// For the `heap` command: the findings and the heap of a process that has one.
std::string to_heap_text(const ProcessReport& process);
std::string to_heap_json(const ProcessReport& process);

// One file that needs nothing else. It gives up detail to stay under max_page_bytes.
std::string to_page(const Report& report);
constexpr size_t max_page_bytes = 4'500'000;

// How much the page's data holds.
struct PageDetail {
  size_t processes = 0;
  size_t rows = 0;    // of each table
  size_t shapes = 0;  // of each flame graph and timeline
};
// The JSON report with flame graphs and timelines added, in ASCII.
std::string to_page_json(const Report& report, const PageDetail& detail);

}  // namespace ep::report
