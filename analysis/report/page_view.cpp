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

// Halves the rows and shapes until the text fits, or they are few.
std::string within(size_t room, PageDetail detail,
                   const std::function<std::string(const PageDetail&)>& make) {
  constexpr size_t min_rows = 10;
  std::string data = safe_in_script(make(detail));
  while (data.size() > room && (detail.rows > min_rows || detail.programs > 1)) {
    if (detail.rows > min_rows) {
      detail.rows /= 2;
      detail.shapes /= 2;
    } else {
      detail.programs /= 2;
    }
    data = safe_in_script(make(detail));
  }
  return data;
}

Status write_page_data(const Report& report, size_t room, const WriteText& write) {
  constexpr size_t max_processes = 200;
  // The first processes have the findings, so each may take this share of the room, however many follow.
  constexpr size_t most_equal_shares = 10;
  const std::string rest = within(room / 3, {max_processes, 100, max_flame_nodes},
                                  [&](const PageDetail& detail) { return to_page_json(report, detail); });
  constexpr std::string_view opening = R"({"processes":[)";
  write(opening);
  size_t used = opening.size() + rest.size() + 2;
  const size_t count = std::min(report.fleet.size(), max_processes);
  for (size_t rank = 0; rank < count; ++rank) {
    const auto process = report.fleet.report(rank);
    if (!process) return process.error();
    const size_t left = room - std::min(room, used);
    const std::string one =
        within(left / std::min(count - rank, most_equal_shares), {1, 100, max_flame_nodes},
               [&](const PageDetail& detail) { return to_page_json(report, **process, detail); });
    if (rank > 0 && one.size() > left) break;
    if (!write((rank > 0 ? "," : "") + one)) return {};
    used += one.size() + 1;
  }
  write("]," + rest.substr(1));
  return {};
}

}  // namespace

Status write_page(const Report& report, const WriteText& write) {
  std::string page(page_html);
  fill_in(page, "/*STYLE*/", page_style);
  fill_in(page, "/*SCRIPT*/", page_script);
  constexpr std::string_view data_marker = "/*DATA*/";
  const size_t data_at = page.find(data_marker);
  write(std::string_view(page).substr(0, data_at));
  if (Status written = write_page_data(report, max_page_bytes - page.size(), write); !written) return written;
  write(std::string_view(page).substr(data_at + data_marker.size()));
  return {};
}

}  // namespace ep::report
