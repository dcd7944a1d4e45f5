#pragma once

#include "analysis/aggregates/model.hpp"

namespace ep::report {

constexpr size_t max_flame_nodes = 12'000;

// Sorts the nodes heaviest first, and keeps at most max_flame_nodes. In `nodes`, parents must come before
// their children.
FlameGraph heaviest_first(FlameGraph nodes);

// Gives each frame its readable name, joins siblings whose names are then equal, and makes one frame of each
// run of frames that fold away.
FlameGraph readable(const FlameGraph& graph);

// A graph to which others are added by the names of their frames.
class FlameSum {
 public:
  // Gives the node of this name under `parent`, which is made if it is missing.
  uint32_t child(uint32_t parent, const std::string& name, analysis::Owner owner);
  FlameNode& operator[](uint32_t node) { return nodes_[node]; }
  size_t size() const { return nodes_.size(); }
  FlameGraph take() { return heaviest_first(std::move(nodes_)); }

 private:
  FlameGraph nodes_{{.name = "all"}};
  std::map<std::pair<uint32_t, std::string>, uint32_t> children_;
};

}  // namespace ep::report
