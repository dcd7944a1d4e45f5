#include "analysis/aggregates/flame.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/names/folding.hpp"
#include "analysis/names/spelling.hpp"

namespace ep::report {

FlameGraph heaviest_first(FlameGraph nodes) {
  std::vector<uint32_t> order(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  // No child outweighs its parent, so a stable sort keeps parents first.
  std::ranges::stable_sort(order, std::greater{},
                           [&](uint32_t node) { return std::max(nodes[node].total, nodes[node].baseline); });
  order.resize(std::min(order.size(), max_flame_nodes));

  std::vector<uint32_t> places(nodes.size());
  FlameGraph sorted;
  for (const uint32_t node : order) {
    places[node] = static_cast<uint32_t>(sorted.size());
    nodes[node].parent = places[nodes[node].parent];
    sorted.push_back(std::move(nodes[node]));
  }
  return sorted;
}

uint32_t FlameSum::child(uint32_t parent, const std::string& name, analysis::Owner owner) {
  const auto [entry, is_new] = children_.try_emplace({parent, name}, static_cast<uint32_t>(nodes_.size()));
  if (is_new) nodes_.push_back({.parent = parent, .name = name, .owner = owner});
  return entry->second;
}

FlameGraph readable(const FlameGraph& graph) {
  using analysis::Owner;
  if (graph.empty()) return {};
  std::vector<bool> leads_to_app(graph.size());
  for (size_t node = graph.size() - 1; node > 0; --node) {
    if (leads_to_app[node] || graph[node].owner == Owner::app) leads_to_app[graph[node].parent] = true;
  }
  const std::string folded_name = "(framework)";
  FlameSum sum;
  sum[0] = graph.front();
  std::vector<uint32_t> places(graph.size());
  for (size_t index = 1; index < graph.size(); ++index) {
    const FlameNode& node = graph[index];
    const uint32_t parent = places[node.parent];
    const bool folds = analysis::folds_away(
        node.name, {node.owner, graph[node.parent].owner == Owner::app, leads_to_app[index]});
    if (folds && sum[parent].name == folded_name) {
      places[index] = parent;
      continue;
    }
    places[index] = folds ? sum.child(parent, folded_name, Owner::framework)
                          : sum.child(parent, analysis::method_display(node.name), node.owner);
    FlameNode& joined = sum[places[index]];
    accumulate(joined.total, node.total);
    accumulate(joined.baseline, node.baseline);
    joined.samples += node.samples;
  }
  return sum.take();
}

}  // namespace ep::report
