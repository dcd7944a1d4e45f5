#include "analysis/heap/graph.hpp"

#include <algorithm>

namespace ep::heap {

void Edges::add(std::vector<std::pair<Node, Node>> more) {
  std::ranges::sort(more);
  more.erase(std::unique(more.begin(), more.end()), more.end());
  size_t unmoved = targets.size();
  targets.resize(targets.size() + more.size());
  // From the back, each node's edges move up by the number of new edges that come before them.
  for (Node node = nodes(); !more.empty(); --node) {
    first[node] += static_cast<uint32_t>(more.size());
    for (; !more.empty() && more.back().first == node - 1; more.pop_back())
      targets[unmoved + more.size() - 1] = more.back().second;
    for (; !more.empty() && unmoved > first[node - 1]; --unmoved)
      targets[unmoved - 1 + more.size()] = targets[unmoved - 1];
  }
}

Graph::Graph() : types{{.root = RootKind::unknown}} {
  add_node(0, 0);
}

Node Graph::add_root(RootKind kind, std::string name) {
  types.push_back({.name = std::move(name), .root = kind});
  return add_node(static_cast<TypeId>(types.size() - 1), 0);
}

}  // namespace ep::heap
