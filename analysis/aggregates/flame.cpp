#include "analysis/aggregates/flame.hpp"

#include <algorithm>
#include <numeric>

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

}  // namespace ep::report
