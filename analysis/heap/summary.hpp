// What fills a heap and what holds it. It is small, whatever the size of the heap.
#pragma once

#include <vector>

#include "analysis/heap/types.hpp"
#include "base/time.hpp"

namespace ep::heap {

struct Amount {
  int64_t count = 0;
  int64_t bytes = 0;     // of the objects themselves
  int64_t retained = 0;  // that would be freed with them
};

using PathId = uint32_t;

// The objects whose shortest chain of references from a root passes through the same types. Path 0 is the
// top, its children are the roots, and a parent comes before its children.
struct Path {
  PathId parent = 0;
  TypeId type = 0;
  bool is_inside = false;  // part of a collection, which is not shown
  Amount amount;
  int64_t reached = 0;  // the bytes of this path and of all below it
  Amount growth;
  int64_t reached_growth = 0;
};

struct TypeRow {
  TypeId type = 0;
  Amount amount;
  PathId path = 0;  // that retains most
  Amount growth;
  PathId growth_path = 0;  // that has grown most
};

struct Summary {
  std::string problem;  // why there are no figures; empty if the snapshot is whole and has been analysed
  bool needs_more_memory = false;
  uint64_t later_problems = 0;  // snapshots after this one that could not be used
  Timestamp time = 0;
  UtcTime utc = 0;
  Nanos pause = 0;

  Amount total;
  int64_t free_bytes = 0;  // between the objects
  int64_t pinned_objects = 0;
  std::vector<Type> types;
  std::vector<Path> paths;
  std::vector<TypeRow> rows;  // by retained size

  std::optional<UtcTime> compared_with;  // the time of the earlier snapshot; without it, all growth is 0
  Amount growth;

  const Type& type_of(PathId path) const { return types[paths[path].type]; }
  PathId root_of(PathId path) const;
  // The names from the root down, without the insides of collections.
  std::vector<std::string> names_on(PathId path) const;
  // "static Orders > List<Order> > Shop.Order"
  std::string describe(PathId path) const;
};

// Sets the growth in `later`. Both must be without a problem.
void compare(const Summary& earlier, Summary& later);

}  // namespace ep::heap
