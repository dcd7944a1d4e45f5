#include <algorithm>

#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/standstills.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {

Findings find_blocked_finalizer(const Aggregates& process) {
  const SnapshotSection& snapshots = process.snapshots;
  for (const PlacedThread& thread : snapshots.threads) {
    const ThreadPlace& place = snapshots.place_of(thread);
    if (place.runner != Runner::finalizer || place.awaited == Awaited::nothing) continue;
    // A finalizer that polls, or a queue of slow ones, is at one place without standing still.
    const Timestamp seen = std::min(thread.still_since, thread.here_since);
    const Nanos length = snapshots.latest - seen;
    if (length < shortest_standstill) continue;
    const bool is_still = snapshots.still_for(thread) >= shortest_standstill;
    return {{.kind = "blocked_finalizer",
             .text = fmt::format("The finalizer thread is blocked: it has been {}{} {} {}.",
                                 describe(place.awaited), in_method(place.method),
                                 is_still ? "for at least" : "at each snapshot for", format_duration(length)),
             .meaning =
                 "One thread runs all finalizers. Until it goes on, no object that has one is freed, nor are "
                 "the memory and the handles that it holds.",
             .advice = "Never wait or take a lock in a finalizer. Do that work in Dispose, and call it.",
             .next = stacks_next(process),
             .culprit = as_in_source(place.method),
             .confidence = is_still ? Confidence::certain : Confidence::likely,
             .period = {between_snapshots(snapshots, seen)},
             .stack = place.stack,
             .cost = std::max(length, process.end - seen)}};
  }
  return {};
}

}  // namespace ep::report
