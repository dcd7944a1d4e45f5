#pragma once

#include <functional>

#include "analysis/findings/fleet.hpp"

namespace ep::report {

struct Report {
  const Fleet& fleet;
  std::optional<Baseline> baseline;
  bool is_brief = false;  // text and JSON then have only the findings, and what was looked for
  bool has_raw_names = false;
};

// False once the reader has gone.
using WriteText = std::function<bool(std::string_view)>;

// These write one process at a time. They fail if a trace can no longer be read.
Status write_text(const Report& report, const WriteText& write);
Status write_json(const Report& report, const WriteText& write);
// For the `heap` command: the findings and the heap of a process that has one.
std::string to_heap_text(const ProcessReport& process);
std::string to_heap_json(const ProcessReport& process);

// One file that needs nothing else. It gives up detail to stay under max_page_bytes.
Status write_page(const Report& report, const WriteText& write);
constexpr size_t max_page_bytes = 4'500'000;

// How much the page's data holds.
struct PageDetail {
  size_t programs = 0;  // services, and comparisons with a baseline
  size_t rows = 0;      // of each table
  size_t shapes = 0;    // of each flame graph and timeline
};
// The parts of the JSON report with flame graphs and timelines added, in ASCII: a process, and an object with
// the keys beside `processes`.
std::string to_page_json(const Report& report, const ProcessReport& process, const PageDetail& detail);
std::string to_page_json(const Report& report, const PageDetail& detail);

}  // namespace ep::report
