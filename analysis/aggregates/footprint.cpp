#include "analysis/aggregates/footprint.hpp"

#include <algorithm>

#include "analysis/heap/summary.hpp"

namespace ep::report {

size_t approximate_bytes(const Aggregates& process) {
  constexpr size_t fixed_bytes = 96 << 10;  // the struct, its charts, and the findings
  constexpr size_t named_bytes = 250;       // an item with one name
  constexpr size_t row_bytes = 6 << 10;     // an item with a stack or a chart
  constexpr size_t fixed_tracks = 24;
  const auto seconds =
      static_cast<size_t>(std::clamp<Nanos>((process.end - process.start) / second, 1, Track::max_points));
  const size_t track_bytes = 2 * seconds * sizeof(Track::Point);

  const History& history = process.history;
  size_t tracked = history.cpu_sites.size() + history.allocation_sites.size() + history.origin_sites.size() +
                   process.snapshots.places.size() + process.logs.size();
  for (const Route& route : process.requests.routes) tracked += 3 + route.calls.size() + route.slowest.size();
  size_t rows = process.allocations.sites.size() + process.locks.sites.size() + process.locks.open.size() +
                process.waits.sites.size() + process.exceptions.kinds.size();
  for (const ThreadGroup& group : process.thread_groups) rows += 1 + group.busiest.size();
  size_t named =
      process.timeline.spans.size() + process.snapshots.threads.size() + process.jit.slowest.size();
  for (const Profile* profile : {&process.cpu.profile, &process.blocked})
    named += profile->flame.size() + profile->methods.size() + 2 * profile->own_methods.size();
  if (process.startup) named += process.startup->steps.size();
  if (process.heap) named += process.heap->types.size() + process.heap->paths.size();
  return fixed_bytes + (tracked + fixed_tracks) * track_bytes + (tracked + rows) * row_bytes +
         named * named_bytes;
}

}  // namespace ep::report
