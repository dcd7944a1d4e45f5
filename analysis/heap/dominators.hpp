// A node dominates another if every path from the top to the other passes through it. What a node dominates
// would be freed with it, and the size of that is its retained size.
#pragma once

#include "analysis/heap/graph.hpp"

namespace ep::heap {

// The nodes in preorder: the one at `at` dominates those up to, but not including, `ends[at]`.
struct DominatorTree {
  std::vector<Node> nodes;
  std::vector<uint32_t> ends;
};

// The top must reach every node. It frees the edges as soon as it can, and uses no recursion.
DominatorTree find_dominators(Edges edges);

// Sums retained sizes by class, such as by type. A node that is dominated by another of its class is already
// in that one's size, and is not added again.
template <typename ClassOf>
std::vector<uint64_t> retained_by_class(const DominatorTree& tree, const std::vector<uint64_t>& bytes_before,
                                        size_t classes, const ClassOf& class_of) {
  std::vector<uint64_t> retained(classes);
  std::vector<uint32_t> counted_until(classes);
  for (uint32_t at = 0; at < tree.nodes.size(); ++at) {
    const size_t which = class_of(tree.nodes[at]);
    if (at < counted_until[which]) continue;
    counted_until[which] = tree.ends[at];
    retained[which] += bytes_before[tree.ends[at]] - bytes_before[at];
  }
  return retained;
}

// For each place in the tree's order, and for its end, the size of the nodes before it.
std::vector<uint64_t> sum_bytes_before(const DominatorTree& tree, const Sizes& sizes);

}  // namespace ep::heap
