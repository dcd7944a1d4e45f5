#include "analysis/aggregates/workspace.hpp"

namespace ep::report {

StackId Workspace::stack_of(const nettrace::Event& event, Thread& thread) {
  const StackId stack = tree.intern(event, reader.namer(), &reader.file());
  if (tree[stack].is_cut) {
    ++result.losses.cut_stacks;
  } else if (thread.entry == Names::none) {
    thread.entry = tree[stack].entry;
  }
  return stack;
}

void Workspace::add_span(TimeCategory category, const Interval& interval, std::string_view label,
                         uint64_t times) {
  TimeUse& time = threads[interval.thread].time;
  accumulate(time.totals.at(index_of(category)), scaled(interval.length, times));
  time.events.at(index_of(category)).add(interval, times);
  timeline.add(category, interval, label);
}

Nanos Workspace::time_covered(nettrace::Kind kind) const {
  const Nanos on = coverage.observed({kind});
  const Nanos off = on - coverage.collected({kind});
  // A recording of rare events may last only from its first event to its last, so a short burst would look
  // like a steady rate. The time is therefore at least 10 s, or the whole trace if that is shorter.
  return std::max(on, std::min(result.observed, 10 * second)) - off;
}

std::vector<Tally> Workspace::tallies(const std::map<NameId, int64_t>& amounts) const {
  std::vector<Tally> rows;
  rows.reserve(amounts.size());
  for (const auto& [name, amount] : amounts) rows.push_back({names[name], amount});
  keep_largest(rows, &Tally::amount);
  return rows;
}

}  // namespace ep::report
