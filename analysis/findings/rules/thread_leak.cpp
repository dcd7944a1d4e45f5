#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/standstills.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

// The place of the app's own at which most threads have gathered lately, or null.
const ThreadPlace* recent_gathering(const Aggregates& process, const Growth& growth) {
  const SnapshotSection& snapshots = process.snapshots;
  for (const SnapshotSection::Group& group : snapshots.groups) {
    const ThreadPlace& place = snapshots.places[group.place];
    if (place.runner == Runner::own_thread && process.own_code.has(place.method) && group.threads >= 10 &&
        place.threads.points().front().time > growth.past.since)
      return &place;
  }
  return nullptr;
}

Finding parked_threads(const Aggregates& process, ParkedGrowth growth) {
  // Once it is optimised, a method that ends in a wait leaves no frame. The earlier threads still have one.
  const ThreadPlace* earlier =
      process.own_code.has(growth.place->method) ? nullptr : recent_gathering(process, growth);
  const ThreadPlace& place = earlier != nullptr ? *earlier : *growth.place;
  if (earlier != nullptr) {
    growth.from += earlier->threads.highest({0, growth.period.since + 1});
    growth.to += earlier->threads.points().back().value;
  }
  return {.kind = "thread_leak",
          .text = fmt::format("Threads leak: the number that are {}{} {}.", describe(place.awaited),
                              in_method(place.method), describe_count(growth)),
          .meaning = "Each thread keeps its stack, and counts against the limit on threads.",
          .advice = "Give these threads a way to end, or let a fixed number of them do the work.",
          .next = stacks_next(process),
          .culprit = as_in_source(place.method),
          .confidence = Confidence::likely,
          .period = growth.period,
          .stack = place.stack,
          .cost = growth.period.length()};
}

}  // namespace

Findings find_thread_leak(const Aggregates& process) {
  const auto parked = parked_thread_growth(process);
  if (parked && !parked->may_be_warm_up()) return {parked_threads(process, *parked)};
  const auto growth = thread_growth(process);
  if (!growth || growth->may_be_warm_up()) return {};
  const Period& period = growth->period;
  // The end of a thread is not recorded. Its id is freed by a collection, so without any the ids rise anyway.
  const bool is_counted = !process.history.system.threads.empty();
  if (!is_counted &&
      process.history.collections.sum({period.since + period.length() / 4, period.until - 2 * second}) < 2)
    return {};
  // Where a snapshot shows the new threads, its place for them is better than a guess from samples.
  const SnapshotSection& snapshots = process.snapshots;
  if (snapshots.latest > period.since + period.length() / 2) {
    for (const SnapshotSection::Group& group : snapshots.groups) {
      const ThreadPlace& place = snapshots.places[group.place];
      const ParkedGrowth seen{{{growth->past, {period.since, snapshots.latest}},
                               place.threads.highest(growth->past),
                               static_cast<double>(group.threads)},
                              &place};
      if (place.runner == Runner::own_thread && seen.amount() >= growth->amount() / 4)
        return {parked_threads(process, seen)};
    }
  }
  Finding finding{.kind = "thread_leak",
                  .text = "Threads leak: those outside the pool " + describe_count(*growth),
                  .meaning = "The system counts ever more threads, and each has a stack of its own.",
                  .advice = "Find where the threads stand, and give them a way to end.",
                  .next = stacks_next(process),
                  .confidence = Confidence::likely,
                  .period = period,
                  .cost = period.length()};
  if (!is_counted) {
    finding.text = fmt::format("Threads leak: {} were started in {} ({} a second) and do not seem to end",
                               grouped(static_cast<uint64_t>(growth->amount())),
                               format_duration(period.length()), rounded(growth->rate()));
    finding.meaning = "Collections ran, yet no new thread took over the id of one that had ended.";
  }
  return {blame(std::move(finding), caller_of(Callee::thread_start, process, *growth), "started by",
                "the trace does not show which method starts them")};
}

}  // namespace ep::report
