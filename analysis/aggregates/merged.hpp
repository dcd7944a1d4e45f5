// The figures of several processes of one program, added up. Names are spelled as in the source, so that they
// match although the compiler's numbers shift from build to build.
#pragma once

#include "analysis/aggregates/flame.hpp"
#include "analysis/aggregates/ranking.hpp"

namespace ep::report {

class MergedFigures {
 public:
  struct Row {
    int64_t amount = 0;
    uint64_t count = 0;
  };
  struct RouteRow {
    Distribution duration;
    uint64_t errors = 0;
  };
  using TypeInMethod = std::pair<std::string, std::string>;

  // `programs` is how many of these are held at once, which share one limit on their size.
  explicit MergedFigures(size_t programs);

  void add(const Aggregates& process);
  FlameGraph cpu() const { return FlameSum(cpu_).take(); }

  size_t processes = 0;
  Nanos cpu_time = 0;
  Nanos cpu_observed = 0;
  Nanos allocations_observed = 0;
  std::map<std::string, Row> own_methods;   // CPU time and samples
  std::map<TypeInMethod, Row> allocations;  // bytes and samples
  std::map<TypeInMethod, Row> exceptions;   // throws and processes
  std::map<std::string, RouteRow> routes;

 private:
  void add_flame(const FlameGraph& graph);
  void trim();

  size_t max_nodes_;
  size_t max_rows_;
  FlameSum cpu_;
};

// The entries of one of those tables, largest first.
template <typename Table>
std::vector<const typename Table::value_type*> largest_rows(const Table& table, size_t count) {
  const auto size_of_row = [](const typename Table::value_type* entry) {
    if constexpr (requires { entry->second.amount; }) {
      return entry->second.amount;
    } else {
      return entry->second.duration.total();
    }
  };
  std::vector<const typename Table::value_type*> rows;
  rows.reserve(table.size());
  for (const auto& entry : table) rows.push_back(&entry);
  keep_largest(rows, size_of_row, count);
  return rows;
}

}  // namespace ep::report
