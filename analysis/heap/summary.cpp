#include "analysis/heap/summary.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"

namespace ep::heap {
namespace {

constexpr uint32_t unmatched = UINT32_MAX;

Amount difference(const Amount& now, const Amount& before) {
  return {now.count - before.count, now.bytes - before.bytes, now.retained - before.retained};
}

// For each of the later types, the earlier one with its name.
std::vector<TypeId> match_types(const Summary& earlier, const Summary& later) {
  std::map<std::pair<std::optional<RootKind>, std::string_view>, TypeId> by_name;
  for (TypeId id = 0; id < earlier.types.size(); ++id)
    by_name[{earlier.types[id].root, earlier.types[id].name}] = id;
  std::vector<TypeId> matches;
  matches.reserve(later.types.size());
  for (const Type& type : later.types) {
    const auto found = by_name.find({type.root, type.name});
    matches.push_back(found == by_name.end() ? unmatched : found->second);
  }
  return matches;
}

void compare_paths(const Summary& earlier, Summary& later, const std::vector<TypeId>& earlier_type) {
  std::map<std::pair<PathId, TypeId>, PathId> children;
  for (PathId id = 1; id < earlier.paths.size(); ++id)
    children[{earlier.paths[id].parent, earlier.paths[id].type}] = id;
  std::vector<PathId> matches(later.paths.size());
  for (PathId id = 1; id < later.paths.size(); ++id) {
    Path& path = later.paths[id];
    const auto found = children.find({matches[path.parent], earlier_type[path.type]});
    matches[id] = found == children.end() ? unmatched : found->second;
    const Path before = found == children.end() ? Path() : earlier.paths[found->second];
    path.growth = difference(path.amount, before.amount);
    path.reached_growth = path.reached - before.reached;
  }
}

}  // namespace

PathId Summary::root_of(PathId path) const {
  while (paths[path].parent != 0) path = paths[path].parent;
  return path;
}

std::vector<std::string> Summary::names_on(PathId path) const {
  std::vector<std::string> names;
  for (PathId at = path; at != 0; at = paths[at].parent) {
    if (at == path || !paths[at].is_inside) names.push_back(display_name(type_of(at)));
  }
  std::ranges::reverse(names);
  return names;
}

std::string Summary::describe(PathId path) const {
  const bool is_static = type_of(root_of(path)).root == RootKind::static_field;
  return (is_static ? "static " : "") + join(names_on(path), " > ");
}

void compare(const Summary& earlier, Summary& later) {
  later.compared_with = earlier.utc;
  later.growth = difference(later.total, earlier.total);
  const std::vector<TypeId> earlier_type = match_types(earlier, later);
  compare_paths(earlier, later, earlier_type);

  std::vector<Amount> before(earlier.types.size());
  for (const TypeRow& row : earlier.rows) before[row.type] = row.amount;
  std::vector<PathId> grown_most(later.types.size());
  for (PathId id = 1; id < later.paths.size(); ++id) {
    PathId& most = grown_most[later.paths[id].type];
    if (most == 0 || later.paths[id].growth.retained > later.paths[most].growth.retained) most = id;
  }
  for (TypeRow& row : later.rows) {
    const TypeId match = earlier_type[row.type];
    row.growth = difference(row.amount, match == unmatched ? Amount() : before[match]);
    row.growth_path = grown_most[row.type];
  }
}

}  // namespace ep::heap
