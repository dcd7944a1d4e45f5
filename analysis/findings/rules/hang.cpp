#include <algorithm>

#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/standstills.hpp"
#include "analysis/findings/wording.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

std::string_view hang_advice(Awaited awaited) {
  switch (awaited) {
    case Awaited::task:
      return "Use await in place of .Wait() and .Result, and find what should complete the task.";
    case Awaited::io:
      return "Check the other end, and give the call a timeout.";
    case Awaited::lock:
      return "Find the thread that holds the lock, and move its wait out of the lock.";
    default:
      return "Find the code that should end this wait, also on its paths for errors, and give the wait a "
             "timeout.";
  }
}

std::string describe_standstill(const Standstill& standstill) {
  return fmt::format("{} {} been {}{} for at least {}", counted(standstill.threads.size(), "thread"),
                     standstill.threads.size() == 1 ? "has" : "have", describe(standstill.place->awaited),
                     in_method(standstill.place->method), format_duration(standstill.length));
}

}  // namespace

Findings find_hang(const Aggregates& process) {
  std::vector<Standstill> hung = find_standstills(process);
  // No thread waits so long for a lock as a part of its job.
  std::erase_if(hung, [&](const Standstill& one) {
    return one.place->awaited != Awaited::lock && !is_hang(process, one);
  });
  if (hung.empty()) return {};
  // Threads at a lock wait for one of the others.
  std::ranges::stable_partition(hung,
                                [](const Standstill& one) { return one.place->awaited != Awaited::lock; });
  const Standstill& first = hung.front();
  Finding finding{
      .kind = "hang",
      .meaning = "These threads use no CPU, and have not moved between the snapshots of that time.",
      .advice = std::string(hang_advice(first.place->awaited)),
      .next = stacks_next(process),
      .culprit = as_in_source(first.place->method),
      .confidence = Confidence::likely,
      .period = {first.began},
      .stack = first.place->stack};
  std::vector<std::string> parts;
  for (const Standstill& one : hung) {
    if (parts.size() < max_of_one_kind) parts.push_back(describe_standstill(one));
    finding.other_methods.push_back(as_in_source(one.place->method));
    accumulate(finding.cost, cost_of(one.threads.size(), static_cast<double>(one.length)));
  }
  finding.text = fmt::format("Work hangs: {}.", join(parts, ", and "));
  return {finding};
}

}  // namespace ep::report
