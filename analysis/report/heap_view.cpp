#include "analysis/report/heap_view.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "analysis/findings/wording.hpp"
#include "analysis/heap/summary.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

std::string heap_size(int64_t bytes) {
  return format_size(static_cast<uint64_t>(std::abs(bytes)));
}

std::string heap_count(int64_t count) {
  return grouped(static_cast<uint64_t>(std::abs(count)));
}

std::string sign_of(int64_t change) {
  return change < 0 ? "-" : "+";
}

std::string heap_row(const std::string& retained, const std::string& own, const std::string& count,
                     const std::string& name) {
  return fmt::format("  {:>9} {:>9} {:>11}  {}", retained, own, count, name);
}

// Without the insides of collections, which mostly repeat the collection's own figure.
std::vector<heap::TypeRow> rows_worth_a_line(const heap::Summary& summary) {
  std::vector<heap::TypeRow> rows = summary.rows;
  std::erase_if(rows, [&](const heap::TypeRow& row) {
    return summary.paths[row.path].is_inside && row.amount.bytes < row.amount.retained / 2;
  });
  return rows;
}

void add_growth_lines(const heap::Summary& summary, size_t max_types, std::vector<std::string>& lines) {
  std::vector<heap::TypeRow> grown = rows_worth_a_line(summary);
  std::erase_if(grown, [](const heap::TypeRow& row) { return row.growth.retained <= 0; });
  std::ranges::stable_sort(grown, std::greater{},
                           [](const heap::TypeRow& row) { return row.growth.retained; });
  grown.resize(std::min(grown.size(), max_types));
  const heap::Amount& total = summary.growth;
  lines.push_back(fmt::format("Heap growth since {}Z: {}{} and {}{} objects",
                              rfc3339(summary.compared_with.value_or(0)).substr(0, 19), sign_of(total.bytes),
                              heap_size(total.bytes), sign_of(total.count), heap_count(total.count)));
  if (!grown.empty())
    lines.push_back(heap_row("retained", "own", "count", "type, and the path that grew most"));
  for (const heap::TypeRow& row : grown) {
    lines.push_back(heap_row("+" + heap_size(row.growth.retained),
                             sign_of(row.growth.bytes) + heap_size(row.growth.bytes),
                             sign_of(row.growth.count) + heap_count(row.growth.count),
                             heap::display_name(summary.types[row.type])));
    lines.push_back(heap_row("", "", "", "  " + summary.describe(row.growth_path)));
  }
  lines.emplace_back();
}

nlohmann::ordered_json heap_type_json(const heap::Summary& summary, const heap::TypeRow& row) {
  const heap::Type& type = summary.types[row.type];
  const heap::RootKind root =
      summary.type_of(summary.root_of(row.path)).root.value_or(heap::RootKind::unknown);
  nlohmann::ordered_json json{{"type", type.name},
                              {"display", heap::display_name(type)},
                              {"count", row.amount.count},
                              {"bytes", row.amount.bytes},
                              {"retained_bytes", row.amount.retained},
                              {"root", heap::root_kind_name(root)},
                              {"path", summary.names_on(row.path)}};
  if (!summary.compared_with) return json;
  json["growth_count"] = row.growth.count;
  json["growth_bytes"] = row.growth.bytes;
  json["growth_retained_bytes"] = row.growth.retained;
  json["growth_path"] = summary.names_on(row.growth_path);
  return json;
}

}  // namespace

std::vector<std::string> heap_lines(const heap::Summary& summary, size_t max_types) {
  if (!summary.problem.empty()) return {fmt::format("Heap: not shown, because {}.", summary.problem)};
  std::vector<std::string> lines;
  if (summary.compared_with) add_growth_lines(summary, max_types / 2, lines);
  lines.push_back(fmt::format("Heap at {}Z: {} in {} objects; the snapshot paused the app for {}",
                              rfc3339(summary.utc).substr(0, 19), heap_size(summary.total.bytes),
                              heap_count(summary.total.count), format_duration(summary.pause)));
  if (summary.later_problems > 0)
    lines.push_back(fmt::format("  Left out as incomplete or too large: {}.",
                                counted(summary.later_problems, "later snapshot")));
  lines.push_back(heap_row("retained", "own", "count", "type, and the path that keeps most of it alive"));
  std::vector<heap::TypeRow> rows = rows_worth_a_line(summary);
  rows.resize(std::min(rows.size(), max_types));
  for (const heap::TypeRow& row : rows) {
    lines.push_back(heap_row(heap_size(row.amount.retained), heap_size(row.amount.bytes),
                             heap_count(row.amount.count), heap::display_name(summary.types[row.type])));
    lines.push_back(heap_row("", "", "", "  " + summary.describe(row.path)));
  }
  if (summary.rows.size() > rows.size())
    lines.push_back(fmt::format("  and {}, which the JSON lists",
                                counted(summary.rows.size() - rows.size(), "more type")));
  return lines;
}

nlohmann::ordered_json heap_json(const heap::Summary& summary, size_t max_types) {
  nlohmann::ordered_json json{{"complete", summary.problem.empty()},
                              {"objects", summary.total.count},
                              {"bytes", summary.total.bytes}};
  if (summary.problem.empty()) {
    json["time"] = rfc3339(summary.utc);
    json["pause_ms"] = std::round(static_cast<double>(summary.pause) / microsecond) / 1000;
    json["free_bytes"] = summary.free_bytes;
    json["pinned_objects"] = summary.pinned_objects;
    json["later_unusable"] = summary.later_problems;
  } else {
    json["problem"] = summary.problem;
  }
  if (summary.compared_with) {
    json["baseline_time"] = rfc3339(*summary.compared_with);
    json["growth_objects"] = summary.growth.count;
    json["growth_bytes"] = summary.growth.bytes;
  }
  json["types"] = nlohmann::ordered_json::array();
  for (size_t i = 0; i < std::min(summary.rows.size(), max_types); ++i)
    json["types"].push_back(heap_type_json(summary, summary.rows[i]));
  return json;
}

nlohmann::ordered_json heap_tree_json(const heap::Summary& summary, size_t max_paths) {
  // A path reaches at least as much as each of its children, so it stays before them.
  std::vector<heap::PathId> heaviest(summary.paths.size());
  std::iota(heaviest.begin(), heaviest.end(), 0);
  std::ranges::stable_sort(heaviest, std::greater{},
                           [&](heap::PathId id) { return summary.paths[id].reached; });
  std::vector<int64_t> place(summary.paths.size(), -1);
  nlohmann::ordered_json tree = nlohmann::ordered_json::array();
  for (const heap::PathId id : heaviest) {
    const heap::Path& path = summary.paths[id];
    place[id] = place[path.parent];
    if (id == 0 || path.is_inside || path.reached == 0 || tree.size() == max_paths) continue;
    place[id] = static_cast<int64_t>(tree.size());
    tree.push_back(
        {{"parent", place[path.parent]},
         {"name", path.parent == 0 ? summary.describe(id) : heap::display_name(summary.type_of(id))},
         {"count", path.parent == 0 ? 0 : path.amount.count},
         {"retained_bytes", path.amount.retained},
         {"reached_bytes", path.reached},
         {"growth_bytes", path.reached_growth}});
  }
  return tree;
}

}  // namespace ep::report
