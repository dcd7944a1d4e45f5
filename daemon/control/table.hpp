#pragma once

#include <fmt/core.h>

#include "base/text.hpp"

namespace ep::daemon {

// Columns as wide as their cells. A row's notes go below it.
class Table {
 public:
  explicit Table(std::vector<std::string> headings) { add(std::move(headings)); }

  void add(std::vector<std::string> cells, const std::vector<std::string>& notes = {}) {
    widths_.resize(cells.size());
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] = printable(cells[i]);
      widths_[i] = std::max(widths_[i], cells[i].size());
    }
    rows_.emplace_back(std::move(cells), notes);
  }

  std::string text() const {
    std::string out;
    for (const auto& [cells, notes] : rows_) {
      std::string line;
      for (size_t i = 0; i < cells.size(); ++i) line += fmt::format("{:<{}}", cells[i], widths_[i] + 2);
      out += fmt::format("{}\n", trim(line));
      for (const std::string& note : notes) out += fmt::format("    {}\n", printable(note));
    }
    return out;
  }

 private:
  std::vector<std::pair<std::vector<std::string>, std::vector<std::string>>> rows_;
  std::vector<size_t> widths_;
};

}  // namespace ep::daemon
