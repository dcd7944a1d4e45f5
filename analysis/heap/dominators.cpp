// Lengauer and Tarjan's algorithm, in the version with path compression alone. Apart from `number`, the
// arrays are indexed by, and hold, the numbers that a depth-first search gives the nodes.
#include "analysis/heap/dominators.hpp"

#include <algorithm>
#include <numeric>

namespace ep::heap {
namespace {

using Numbers = std::vector<uint32_t>;

struct Search {
  Numbers number;  // by node
  Numbers parent;
};

Search search_depth_first(const Edges& edges) {
  constexpr uint32_t unseen = UINT32_MAX;
  Search search{Numbers(edges.nodes(), unseen), Numbers(edges.nodes())};
  Numbers next_edge(edges.nodes());
  Numbers last_edge(edges.nodes());
  uint32_t seen = 0;
  const auto enter = [&](Node node, uint32_t from) {
    search.number[node] = seen;
    search.parent[seen] = from;
    next_edge[seen] = edges.first[node];
    last_edge[seen] = edges.first[node + 1];
    return seen++;
  };
  for (uint32_t at = enter(top, 0); at != 0 || next_edge[0] < last_edge[0];) {
    if (next_edge[at] == last_edge[at]) {
      at = search.parent[at];
    } else if (const Node target = edges.targets[next_edge[at]++]; search.number[target] == unseen) {
      at = enter(target, at);
    }
  }
  return search;
}

// Of the edges into a node, those from lower numbers matter only by the lowest, which becomes its first
// semidominator. The others are returned, reversed.
Edges reverse_later_edges(const Edges& edges, const Numbers& number, Numbers& semi) {
  const auto for_each_edge = [&](const auto& use) {
    for (Node node = 0; node < edges.nodes(); ++node) {
      for (const Node target : edges.of(node)) {
        if (target != top) use(number[node], number[target]);
      }
    }
  };
  Edges reversed{Numbers(size_t{edges.nodes()} + 1), {}};
  for_each_edge([&](uint32_t from, uint32_t to) {
    if (from < to) semi[to] = std::min(semi[to], from);
    if (from > to) ++reversed.first[to];
  });
  std::partial_sum(reversed.first.begin(), reversed.first.end(), reversed.first.begin());
  reversed.targets.resize(reversed.first.back());
  if (reversed.targets.empty()) return reversed;
  for_each_edge([&](uint32_t from, uint32_t to) {
    if (from > to) reversed.targets[--reversed.first[to]] = from;
  });
  return reversed;
}

// The search's tree. Only the nodes above `linked_above` count as joined to their parents.
class Forest {
 public:
  Forest(Numbers parent, const Numbers& semi)
      : ancestor_(std::move(parent)), label_(semi.size()), semi_(semi) {
    std::iota(label_.begin(), label_.end(), 0);
  }

  // Of the linked nodes from `node` upwards, the one with the lowest semidominator. It halves the path.
  uint32_t lowest_on_path(uint32_t node, uint32_t linked_above) {
    uint32_t lowest = label_[node];
    for (; node > linked_above; node = ancestor_[node]) {
      if (const uint32_t above = ancestor_[node]; above > linked_above) {
        if (semi_[label_[above]] < semi_[label_[node]]) label_[node] = label_[above];
        ancestor_[node] = ancestor_[above];
      }
      if (semi_[label_[node]] < semi_[lowest]) lowest = label_[node];
    }
    return lowest;
  }

 private:
  Numbers ancestor_;
  Numbers label_;
  const Numbers& semi_;
};

Numbers find_immediate_dominators(Numbers parent, Numbers semi, const Edges& reversed) {
  Forest forest(std::move(parent), semi);
  // An entry is first the head of the list of nodes with this semidominator, then this node's link in such a
  // list, and then its dominator. 0 ends a list.
  Numbers dominator(semi.size());
  for (auto node = static_cast<uint32_t>(semi.size()); node-- > 0;) {
    for (uint32_t waiting = dominator[node]; waiting != 0;) {
      const uint32_t lowest = forest.lowest_on_path(waiting, node);
      const uint32_t next = dominator[waiting];
      dominator[waiting] = semi[lowest] < node ? lowest : node;
      waiting = next;
    }
    if (node == 0) break;
    for (const uint32_t from : reversed.of(node))
      semi[node] = std::min(semi[node], semi[forest.lowest_on_path(from, node)]);
    dominator[node] = dominator[semi[node]];
    dominator[semi[node]] = node;
  }
  dominator[0] = 0;
  for (uint32_t node = 1; node < semi.size(); ++node) {
    if (dominator[node] != semi[node]) dominator[node] = dominator[dominator[node]];
  }
  return dominator;
}

// A dominator has a lower number than the nodes that it dominates.
DominatorTree in_preorder(Numbers dominator, const Numbers& number) {
  const auto count = static_cast<uint32_t>(dominator.size());
  Numbers extent(count, 1);
  for (uint32_t node = count - 1; node > 0; --node) extent[dominator[node]] += extent[node];
  Numbers next_place(count, 1);
  Numbers& place = dominator;  // each entry is read for the last time just before it is replaced
  for (uint32_t node = 1; node < count; ++node) {
    uint32_t& free_place = next_place[dominator[node]];
    place[node] = free_place;
    free_place += extent[node];
    next_place[node] = place[node] + 1;
  }
  DominatorTree tree{std::move(next_place), Numbers(count)};
  for (Node node = 0; node < count; ++node) {
    const uint32_t at = place[number[node]];
    tree.nodes[at] = node;
    tree.ends[at] = at + extent[number[node]];
  }
  return tree;
}

}  // namespace

DominatorTree find_dominators(Edges edges) {
  Search search = search_depth_first(edges);
  Numbers semi = search.parent;
  Edges reversed = reverse_later_edges(edges, search.number, semi);
  edges = Edges();
  Numbers dominator = find_immediate_dominators(std::move(search.parent), std::move(semi), reversed);
  reversed = Edges();
  return in_preorder(std::move(dominator), search.number);
}

std::vector<uint64_t> sum_bytes_before(const DominatorTree& tree, const Sizes& sizes) {
  std::vector<uint64_t> before(tree.nodes.size() + 1);
  for (size_t at = 0; at < tree.nodes.size(); ++at) before[at + 1] = before[at] + sizes[tree.nodes[at]];
  return before;
}

}  // namespace ep::heap
