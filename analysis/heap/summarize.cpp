#include "analysis/heap/summarize.hpp"

#include <algorithm>

#include "analysis/heap/dominators.hpp"
#include "analysis/heap/paths.hpp"
#include "base/units.hpp"

namespace ep::heap {
namespace {

int64_t count_pinned(const Graph& graph) {
  for (const Node root : graph.edges.of(top)) {
    if (graph.types[graph.type_of[root]].root == RootKind::pinned_handle)
      return static_cast<int64_t>(graph.edges.of(root).size());
  }
  return 0;
}

void add_up_paths(Summary& summary, const std::vector<uint64_t>& retained) {
  for (auto id = static_cast<PathId>(summary.paths.size() - 1); id > 0; --id) {
    Path& path = summary.paths[id];
    Path& parent = summary.paths[path.parent];
    path.reached += path.amount.bytes;
    parent.reached += path.reached;
    if (path.parent == 0) continue;
    path.amount.retained = static_cast<int64_t>(retained[id]);
    // The runtime also holds each static's object in an array of its own, so no static field dominates its
    // object.
    if (parent.parent == 0) parent.amount.retained += path.amount.retained;
  }
}

void make_rows(Summary& summary, const std::vector<uint64_t>& retained) {
  std::vector<TypeRow> rows(summary.types.size());
  for (PathId id = 1; id < summary.paths.size(); ++id) {
    const Path& path = summary.paths[id];
    if (path.parent == 0) continue;
    TypeRow& row = rows[path.type];
    row.type = path.type;
    row.amount = {row.amount.count + path.amount.count, row.amount.bytes + path.amount.bytes,
                  static_cast<int64_t>(retained[path.type])};
    if (row.path == 0 || path.amount.retained > summary.paths[row.path].amount.retained) row.path = id;
    summary.total.count += path.amount.count;
    summary.total.bytes += path.amount.bytes;
  }
  summary.total.retained = summary.total.bytes;
  std::erase_if(rows, [](const TypeRow& row) { return row.amount.count == 0; });
  std::ranges::stable_sort(rows, std::greater{}, [](const TypeRow& row) { return row.amount.retained; });
  summary.rows = std::move(rows);
}

}  // namespace

Summary summarize(Graph graph) {
  Summary summary{.pinned_objects = count_pinned(graph)};
  Paths paths = find_paths(graph);
  release(graph.type_of);
  summary.types = std::move(graph.types);
  summary.paths = std::move(paths.all);
  for (Node node = 0; node < paths.of_node.size(); ++node) {
    Amount& amount = summary.paths[paths.of_node[node]].amount;
    ++amount.count;
    amount.bytes += static_cast<int64_t>(graph.sizes[node]);
  }

  const DominatorTree tree = find_dominators(std::move(graph.edges));
  const std::vector<uint64_t> before = sum_bytes_before(tree, graph.sizes);
  const auto path_of = [&](Node node) { return paths.of_node[node]; };
  const auto type_of = [&](Node node) { return summary.paths[paths.of_node[node]].type; };
  add_up_paths(summary, retained_by_class(tree, before, summary.paths.size(), path_of));
  make_rows(summary, retained_by_class(tree, before, summary.types.size(), type_of));
  return summary;
}

// The peak is in find_dominators(): seven arrays by node, the edges, and the reversed ones among them.
uint64_t memory_to_summarize(uint64_t nodes, uint64_t edges) {
  return 28 * nodes + 8 * edges + 16 * mebibyte;
}

}  // namespace ep::heap
