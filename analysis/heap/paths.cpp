#include "analysis/heap/paths.hpp"

#include <unordered_map>

namespace ep::heap {
namespace {

constexpr PathId no_path = UINT32_MAX;

// A breadth-first search from one kind of root after another.
class PathFinder {
 public:
  explicit PathFinder(Graph& graph)
      : graph_(graph),
        unknown_root_(graph.add_root(RootKind::unknown, std::string(root_kind_name(RootKind::unknown)))),
        paths_{{Path()}, std::vector<PathId>(graph.edges.nodes(), no_path)} {
    is_own_.reserve(graph.types.size());
    for (const Type& type : graph.types) is_own_.push_back(is_apps_own(type));
    queue_.reserve(graph.edges.nodes());
    paths_.of_node[top] = 0;
    paths_.of_node[unknown_root_] = add_path(0, graph.type_of[unknown_root_]);
  }

  Paths find() {
    for (size_t kind = 0; kind < root_kind_count; ++kind) {
      for (const Node root : graph_.edges.of(top)) {
        if (graph_.types[graph_.type_of[root]].root != static_cast<RootKind>(kind)) continue;
        paths_.of_node[root] = add_path(0, graph_.type_of[root]);
        queue_.push_back(root);
      }
      search();
    }
    adopt_the_rest();
    return std::move(paths_);
  }

 private:
  struct Step {
    uint64_t key = UINT64_MAX;
    PathId to = 0;
  };

  void search() {
    for (size_t next = 0; next < queue_.size(); ++next) {
      const PathId from = paths_.of_node[queue_[next]];
      for (const Node target : graph_.edges.of(queue_[next])) {
        if (paths_.of_node[target] == no_path) visit(target, from);
      }
    }
    queue_.clear();
  }

  void visit(Node node, PathId from) {
    const TypeId type = graph_.type_of[node];
    const uint64_t key = uint64_t{from} << 32 | type;
    Step& recent = recent_steps_[(from * 31 + type) % recent_steps_.size()];
    if (recent.key != key) recent = {key, step(from, type)};
    paths_.of_node[node] = recent.to;
    queue_.push_back(node);
  }

  PathId step(PathId from, TypeId type) {
    const uint64_t key = uint64_t{from} << 32 | type;
    if (const auto known = steps_.find(key); known != steps_.end()) return known->second;
    const PathId unknown = paths_.of_node[unknown_root_];
    if (steps_.size() >= max_paths && from != unknown) return step(unknown, type);
    // A type that comes again is a repeated link, unless folding it would hide one of the app's own types.
    size_t depth = 0;
    bool may_fold = true;
    for (PathId above = from; above != 0; above = paths_.all[above].parent, ++depth) {
      if (may_fold && paths_.all[above].type == type) return steps_[key] = above;
      may_fold = may_fold && (is_own_[type] || !is_own_[paths_.all[above].type]);
    }
    const PathId next = depth < max_path_depth ? add_path(from, type) : step(unknown, type);
    return steps_[key] = next;
  }

  PathId add_path(PathId parent, TypeId type) {
    const bool is_inside = is_inside_of(graph_.types[type], graph_.types[paths_.all[parent].type]);
    paths_.all.push_back({.parent = parent, .type = type, .is_inside = is_inside});
    return static_cast<PathId>(paths_.all.size() - 1);
  }

  // First the objects that nothing refers to, and then one of each cycle that is left.
  void adopt_the_rest() {
    const Node nodes = graph_.edges.nodes();
    std::vector<bool> is_referred_to(nodes);
    for (Node node = 0; node < nodes; ++node) {
      if (paths_.of_node[node] != no_path) continue;
      for (const Node target : graph_.edges.of(node)) is_referred_to[target] = true;
    }
    std::vector<std::pair<Node, Node>> adopted{{top, unknown_root_}};
    for (const bool takes_any : {false, true}) {
      for (Node node = 0; node < nodes; ++node) {
        if (paths_.of_node[node] != no_path || (is_referred_to[node] && !takes_any)) continue;
        adopted.emplace_back(unknown_root_, node);
        visit(node, paths_.of_node[unknown_root_]);
        search();
      }
    }
    release(queue_);
    graph_.edges.add(std::move(adopted));
  }

  Graph& graph_;
  Node unknown_root_;
  Paths paths_;
  std::vector<bool> is_own_;  // by type
  std::vector<Node> queue_;
  std::unordered_map<uint64_t, PathId> steps_;  // by the path before and the type
  std::vector<Step> recent_steps_ = std::vector<Step>(4096);
};

}  // namespace

Paths find_paths(Graph& graph) {
  return PathFinder(graph).find();
}

}  // namespace ep::heap
