#pragma once

#include "analysis/heap/graph.hpp"
#include "analysis/heap/summary.hpp"

namespace ep::heap {

// Past either limit, objects are put directly under the unknown root.
constexpr size_t max_paths = 200'000;
constexpr size_t max_path_depth = 100;

struct Paths {
  std::vector<Path> all;  // without their amounts
  std::vector<PathId> of_node;
};

// Every object in a snapshot is alive, so those that no root reaches are given one, of the kind `unknown`.
Paths find_paths(Graph& graph);

}  // namespace ep::heap
