#include "analysis/report/page_history.hpp"

#include <algorithm>

namespace ep::report {
namespace {

class StepGrid {
 public:
  // A track has about one point a second at most, so shorter steps would tell no more.
  StepGrid(Timestamp start, Timestamp end)
      : start_(start), end_(end), step_(std::max(second, Series(start, end).step())) {}

  Nanos step() const { return step_; }

  SteppedLevel level(std::string_view name, const Track& track) const {
    SteppedLevel made{name, std::vector<std::optional<double>>(size())};
    for (const Track::Point& point : track.points()) {
      std::optional<double>& value = made.values[index_at(point.time)];
      value = std::max(value.value_or(0), point.value);
    }
    return made;
  }

  // The rules keep a method apart for each caller and callee. Here those are added up.
  std::vector<SteppedSite> sites(const std::vector<SiteTrack>& tracks, double unit, size_t limit) const {
    std::vector<SteppedSite> made;
    for (const SiteTrack& track : tracks) {
      const auto same = std::ranges::find_if(made, [&](const SteppedSite& site) {
        return site.method == track.method && site.type == track.type;
      });
      if (same != made.end()) {
        share_out(track.amounts, unit, same->values);
      } else if (made.size() < limit) {
        made.push_back({track.method, track.type, std::vector<double>(size())});
        share_out(track.amounts, unit, made.back().values);
      }
    }
    return made;
  }

 private:
  size_t size() const { return index_at(end_) + 1; }
  size_t index_at(Timestamp time) const {
    return static_cast<size_t>(std::max<Nanos>(std::min(time, end_) - start_, 0) / step_);
  }

  // A point holds the amounts of one step of its track, which can lie across several steps of this grid.
  void share_out(const Track& track, double unit, std::vector<double>& values) const {
    for (const Track::Point& point : track.points()) {
      const Timestamp since = std::max(start_, std::min(point.time, end_));
      const Nanos length = std::max<Nanos>(std::min(track.step(), end_ - since), 1);
      for (size_t index = index_at(since); index <= index_at(since + length - 1); ++index) {
        const Nanos offset = start_ + static_cast<Nanos>(index) * step_ - since;
        const Nanos inside = std::min(length, offset + step_) - std::max<Nanos>(offset, 0);
        values[index] += point.value / unit * ratio(inside, length);
      }
    }
  }

  Timestamp start_;
  Timestamp end_;
  Nanos step_;
};

}  // namespace

PageHistory page_history(const Aggregates& process, size_t max_sites) {
  const StepGrid grid(process.start, process.end);
  const History& history = process.history;
  PageHistory made{grid.step(),
                   {},
                   grid.sites(history.cpu_sites, millisecond, max_sites),
                   grid.sites(history.allocation_sites, 1, max_sites)};
  const auto add_level = [&](std::string_view name, const Track& track) {
    if (track.highest() > 0) made.levels.push_back(grid.level(name, track));
  };
  add_level("working_set", history.working_set);
  add_level("heap_after_gc", history.heap_after_gc);
  add_level("timers", history.timers);
  add_level("assemblies", history.assemblies);
  add_level("queued_work", history.queued_work);
  add_level("allocation_rate", history.allocation_rate);
  add_level("throw_rate", history.throw_rate);
  return made;
}

}  // namespace ep::report
