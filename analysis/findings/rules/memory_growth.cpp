#include "analysis/findings/heap_holder.hpp"
#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/suspects.hpp"
#include "analysis/findings/symptoms.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

// ", and reaches its limit of 2GiB in about 4m", or nothing if the trace does not tell a limit.
std::string time_left(const History& history, const Growth& growth, bool is_managed) {
  const auto in_about = [](double seconds) { return format_duration(cost_of(1, seconds * second)); };
  const auto limit = static_cast<double>(history.heap_limit);
  const auto container = static_cast<double>(history.system.memory_limit);
  const double free_in_container = std::max(container - history.system.memory.at(growth.period.until), 0.0);
  if (is_managed && limit > growth.to && (container == 0 || limit - growth.to <= free_in_container)) {
    return fmt::format(", and would reach its limit of {} in about {}", size_of(limit),
                       in_about((limit - growth.to) / growth.rate()));
  }
  if (container > 0) {
    return fmt::format(", and would reach the container's limit of {} in about {}", size_of(container),
                       in_about(free_in_container / growth.rate()));
  }
  // The load is a whole percentage, so a smaller change gives no useful rate.
  constexpr double least_change = 3;
  const Period& period = growth.period;
  const double load = history.memory_load.at(period.until);
  const double change = load - history.memory_load.at(period.since);
  if (change < least_change) return "";
  return fmt::format(", and would fill the container's or machine's memory ({:.0f}% full) within about {}",
                     load, in_about((100 - load) / change * ratio(period.length(), second)));
}

Finding growing(const Aggregates& process, const Growth& growth, bool is_managed) {
  return {
      .kind = "memory_growth",
      .text = fmt::format("{} keeps growing by {} a second, from {} to {} in {}{}",
                          is_managed ? "The managed heap" : "Native memory", size_of(growth.rate()),
                          size_of(growth.from), size_of(growth.to), format_duration(growth.period.length()),
                          time_left(process.history, growth, is_managed)),
      .confidence = Confidence::likely,
      .period = growth.period,
      .cost = growth.period.length()};
}

}  // namespace

Findings find_memory_growth(const Aggregates& process) {
  if (was_oom_killed(process)) return {};  // that finding tells of the growth
  Findings findings;
  if (const auto growth = heap_growth(process); growth && !growth->may_be_warm_up()) {
    Finding finding = growing(process, *growth, true);
    finding.meaning =
        "These objects survive collections. It is a leak, or a cache that has not reached its size.";
    finding.advice =
        "Look for a static collection, a cache without a limit, or event handlers that are never removed.";
    if (!name_heap_holder(finding, process)) {
      finding = blame(std::move(finding), leak_suspect(process, *growth), "allocated in",
                      "the trace does not show which method allocates it");
    }
    findings.push_back(std::move(finding));
  }
  if (const auto growth = native_growth(process); growth && !growth->may_be_warm_up()) {
    Finding finding = growing(process, *growth, false);
    finding.meaning = "The working set grows outside the managed heap, so no collection will free it.";
    finding.advice =
        "Look for objects that are never disposed, and for native allocations that are never freed.";
    finding.next = record_next(process, "--cpu");
    findings.push_back(blame(std::move(finding), caller_of(Callee::native_allocator, process, *growth),
                             "allocated in", "the trace does not show which method allocates it"));
  }
  return findings;
}

}  // namespace ep::report
