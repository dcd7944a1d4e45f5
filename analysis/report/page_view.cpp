#include <algorithm>

#include "analysis/aggregates/flame.hpp"
#include "analysis/report/page_files.hpp"
#include "analysis/report/views.hpp"

namespace ep::report {
namespace {

void fill_in(std::string& page, std::string_view marker, std::string_view content) {
  page.replace(page.find(marker), marker.size(), content);
}

// Without "<", no text can end the script element or open a comment in it.
std::string safe_in_script(std::string_view json) {
  std::string safe;
  for (const char character : json) {
    if (character == '<') {
      safe += "\\u003c";
    } else {
      safe += character;
    }
  }
  return safe;
}

}  // namespace

std::string to_page(const Report& report) {
  std::string page(page_html);
  fill_in(page, "/*STYLE*/", page_style);
  fill_in(page, "/*SCRIPT*/", page_script);

  constexpr size_t max_processes = 200;
  constexpr size_t min_rows = 10;
  PageDetail detail{std::min(report.processes.size(), max_processes), 100, max_flame_nodes};
  std::string data = safe_in_script(to_page_json(report, detail));
  while (page.size() + data.size() > max_page_bytes && (detail.rows > min_rows || detail.processes > 1)) {
    if (detail.rows > min_rows) {
      detail.rows /= 2;
      detail.shapes /= 2;
    } else {
      detail.processes /= 2;
    }
    data = safe_in_script(to_page_json(report, detail));
  }
  // Last, so that a marker in the trace's text is left alone.
  fill_in(page, "/*DATA*/", data);
  return page;
}

}  // namespace ep::report
