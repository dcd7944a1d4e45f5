// A heap's objects and references, in arrays of four bytes an entry.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "analysis/heap/types.hpp"

namespace ep::heap {

// Node 0 is the top, which refers to each root. A reference to it stands for one that leads out of the heap.
using Node = uint32_t;
constexpr Node top = 0;
constexpr uint64_t max_nodes = 2'000'000'000;
constexpr uint64_t max_edges = 4'000'000'000;

struct Edges {
  std::vector<uint32_t> first{0};  // for each node an index into `targets`, and then the end
  std::vector<Node> targets;

  Node nodes() const { return static_cast<Node>(first.size() - 1); }
  std::span<const Node> of(Node node) const {
    return std::span(targets).subspan(first[node], first[node + 1] - first[node]);
  }
  // Each pair is from and to. It takes time in proportion to the whole graph.
  void add(std::vector<std::pair<Node, Node>> more);
};

class Sizes {
 public:
  void reserve(size_t count) { small_.reserve(count); }
  void push_back(uint64_t size) {
    if (size >= UINT32_MAX) large_[static_cast<Node>(small_.size())] = size;
    small_.push_back(size >= UINT32_MAX ? UINT32_MAX : static_cast<uint32_t>(size));
  }
  uint64_t operator[](Node node) const { return small_[node] != UINT32_MAX ? small_[node] : large_.at(node); }

 private:
  std::vector<uint32_t> small_;
  std::map<Node, uint64_t> large_;
};

struct Graph {
  Graph();

  // The node's edges are the next `edge_count` entries of `edges.targets`.
  Node add_node(TypeId type, uint64_t size, uint32_t edge_count = 0) {
    type_of.push_back(type);
    sizes.push_back(size);
    edges.first.push_back(edges.first.back() + edge_count);
    return edges.nodes() - 1;
  }
  // The caller adds the edge from the top to it.
  Node add_root(RootKind kind, std::string name);

  std::vector<Type> types;
  std::vector<TypeId> type_of;
  Sizes sizes;
  Edges edges;
};

// Gives back a vector's memory.
template <typename T>
void release(std::vector<T>& items) {
  items = std::vector<T>();
}

}  // namespace ep::heap
