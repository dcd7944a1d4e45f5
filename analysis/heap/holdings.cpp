#include "analysis/heap/holdings.hpp"

#include <algorithm>

namespace ep::heap {
namespace {

class HoldingFinder {
 public:
  explicit HoldingFinder(const Summary& summary) : summary_(summary), below_(summary.paths.size()) {}

  std::vector<Holding> find() {
    for (auto id = static_cast<PathId>(summary_.paths.size()); id-- > 1;) pass_upwards(id);
    std::vector<Holding> holdings;
    std::vector<bool> is_taken(summary_.paths.size());
    for (PathId id = 1; id < summary_.paths.size(); ++id) {
      is_taken[id] = is_taken[summary_.paths[id].parent];
      if (is_taken[id] || summary_.paths[id].is_inside || !has_many(id)) continue;
      is_taken[id] = true;
      holdings.push_back({shape_of(id), id, below_[id].own != 0 ? below_[id].own : id, weight(id)});
    }
    std::ranges::stable_sort(holdings, std::greater{}, &Holding::weight);
    return holdings;
  }

 private:
  // Of a path and all below it.
  struct Below {
    PathId own = 0;  // the heaviest with many of the app's own objects
    bool has_timers = false;
    int64_t lists = 0;  // how many of the path's delegates are lists of others
  };

  bool has_many(PathId id) const {
    const Path& path = summary_.paths[id];
    return (summary_.compared_with ? path.growth.count : path.amount.count) >= many_objects;
  }

  int64_t weight(PathId id) const {
    return summary_.compared_with ? summary_.paths[id].reached_growth : summary_.paths[id].reached;
  }

  void pass_upwards(PathId id) {
    const Path& path = summary_.paths[id];
    Below& here = below_[id];
    if (has_many(id) && is_apps_own(summary_.type_of(id))) here.own = id;
    here.has_timers = here.has_timers || (has_many(id) && is_timer(summary_.type_of(id)));
    Below& above = below_[path.parent];
    if (here.own != 0 && (above.own == 0 || weight(here.own) > weight(above.own))) above.own = here.own;
    // A timer inside one of the app's objects is held by whatever holds that object.
    above.has_timers = above.has_timers || (here.has_timers && !is_apps_own(summary_.type_of(path.parent)));
    if (path.is_inside && summary_.type_of(path.parent).is_delegate) above.lists += path.amount.count;
  }

  Holding::Shape shape_of(PathId id) const {
    using enum Holding::Shape;
    if (summary_.type_of(summary_.root_of(id)).root == RootKind::finalizer_queue) return finalizer_queue;
    if (below_[id].has_timers) return timers;
    const int64_t lists = below_[id].lists;
    return lists > 0 && summary_.paths[id].amount.count / lists >= many_objects ? event_handlers : collection;
  }

  const Summary& summary_;
  std::vector<Below> below_;
};

}  // namespace

std::vector<Holding> find_holdings(const Summary& summary) {
  return HoldingFinder(summary).find();
}

}  // namespace ep::heap
