#include <algorithm>
#include <map>

#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

using Waits = std::vector<const OpenWait*>;

// A wait with a timeout can be in a cycle for a moment.
constexpr Nanos shortest_deadlock = 3 * second;

// In each cycle, a thread waits for a lock that the next one holds.
std::vector<Waits> cycles_among(const Waits& waits) {
  std::map<uint64_t, const OpenWait*> unvisited;
  for (const OpenWait* wait : waits) unvisited[wait->interval.thread] = wait;
  std::vector<Waits> cycles;
  for (const OpenWait* first : waits) {
    Waits path;
    for (auto next = unvisited.extract(first->interval.thread); next;
         next = unvisited.extract(path.back()->holder))
      path.push_back(next.mapped());
    const auto closes = [&](const OpenWait* wait) { return wait->interval.thread == path.back()->holder; };
    path.erase(path.begin(), std::ranges::find_if(path, closes));
    if (path.size() >= 2) cycles.push_back(std::move(path));
  }
  return cycles;
}

// The first two threads that are stuck at different locks, among those whose holders are unknown.
Waits stuck_pair(Waits waits) {
  std::erase_if(waits,
                [](const OpenWait* wait) { return wait->holder != 0 || wait->interval.length < 5 * second; });
  for (const OpenWait* other : waits) {
    const OpenWait* first = waits.front();
    if (first->lock != 0 ? other->lock != first->lock : other->method != first->method) return {first, other};
  }
  return {};
}

Finding deadlock_of(const Aggregates& process, const Waits& sides, const Waits& stuck,
                    Confidence confidence) {
  constexpr size_t most_named = 4;
  const OpenWait& last =
      *std::ranges::max(sides, {}, [](const OpenWait* wait) { return wait->interval.start; });
  std::vector<std::string> named;
  for (const OpenWait* side : sides) {
    if (named.size() < most_named)
      named.push_back(fmt::format("thread {}{}", side->interval.thread, in_method(side->method)));
  }
  if (sides.size() > most_named) named.push_back(grouped(sides.size() - most_named) + " more");
  const bool is_certain = confidence == Confidence::certain;
  Finding finding{
      .kind = "deadlock",
      .text = fmt::format("A {}deadlock has lasted {}: {} {}.", is_certain ? "" : "likely ",
                          format_duration(last.interval.length), join(named, " and "),
                          is_certain ? "each wait for a lock that another of them holds"
                                     : "are stuck at different locks, whose holders are not known"),
      .meaning =
          fmt::format("In all, {} were stuck at locks when the trace ended. Only a restart ends a deadlock.",
                      counted(stuck.size(), "thread")),
      .advice = "Take these locks in the same order everywhere, or use one lock for both.",
      .next = stacks_next(process),
      .culprit = as_in_source(last.method),
      .confidence = confidence,
      .period = {last.interval.start},
      .stack = last.stack,
      .worst = last.interval,
      .cost = never};
  for (const OpenWait* wait : stuck) finding.other_methods.push_back(as_in_source(wait->method));
  return finding;
}

}  // namespace

Findings find_deadlocks(const Aggregates& process) {
  Waits stuck;
  for (const OpenWait& wait : process.locks.open) {
    if (wait.interval.length >= shortest_deadlock) stuck.push_back(&wait);
  }
  Findings findings;
  for (const Waits& cycle : cycles_among(stuck)) {
    Finding finding = deadlock_of(process, cycle, stuck, Confidence::certain);
    if (findings.size() < max_of_one_kind &&
        std::ranges::count(findings, finding.culprit, &Finding::culprit) == 0)
      findings.push_back(std::move(finding));
  }
  const Waits pair = findings.empty() ? stuck_pair(stuck) : Waits();
  if (!pair.empty()) findings.push_back(deadlock_of(process, pair, stuck, Confidence::likely));
  return findings;
}

}  // namespace ep::report
