#include "analysis/findings/heap_holder.hpp"

#include <algorithm>

#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/wording.hpp"

namespace ep::report {
namespace {

bool has_whole_heap(const Aggregates& process) {
  return process.heap && process.heap->problem.empty();
}

const heap::Summary* earlier_heap_of(const Aggregates& process, const std::vector<ProcessReport>& baseline) {
  const auto likeness = [&](const ProcessReport& other) {
    if (!has_whole_heap(other)) return 0;
    if (!other.instance.empty() && other.instance == process.instance) return 3;
    return other.name == process.name ? 2 : 1;
  };
  const auto best = std::ranges::max_element(baseline, {}, likeness);
  if (best == baseline.end() || likeness(*best) == 0) return nullptr;
  return likeness(*best) > 1 || baseline.size() == 1 ? best->heap.get() : nullptr;
}

}  // namespace

std::string describe_items(const heap::Summary& summary, const heap::Holding& holding) {
  const heap::Path& items = summary.paths[holding.items];
  const heap::Path& links = summary.paths[holding.links];
  const std::string all = fmt::format("{} {} objects", grouped(static_cast<uint64_t>(items.amount.count)),
                                      heap::display_name(summary.type_of(holding.items)));
  const std::string size = size_of(static_cast<double>(links.reached));
  if (!summary.compared_with) return fmt::format("{} ({})", all, size);
  return fmt::format("{} ({}; {} and {} more than before)", all, size,
                     grouped(static_cast<uint64_t>(items.growth.count)),
                     size_of(static_cast<double>(std::max<int64_t>(links.reached_growth, 0))));
}

std::string describe_holder(const heap::Summary& summary, const heap::Holding& holding) {
  if (holding.shape == heap::Holding::Shape::event_handlers) return summary.describe(holding.links);
  heap::PathId holder = summary.paths[holding.links].parent;
  while (summary.paths[holder].is_inside) holder = summary.paths[holder].parent;
  return summary.describe(holder);
}

bool name_heap_holder(Finding& finding, const Aggregates& process) {
  finding.next = fmt::format("eventpiped heap -p {}", process.pid);
  if (!has_whole_heap(process)) return false;
  const heap::Summary& summary = *process.heap;
  const std::vector<heap::Holding> holdings = heap::find_holdings(summary);
  const int64_t whole = summary.compared_with ? summary.growth.bytes : summary.total.bytes;
  if (holdings.empty() || holdings.front().weight <= std::max<int64_t>(whole / 4, 0)) return false;
  finding.culprit = heap::display_name(summary.type_of(holdings.front().items));
  finding.text += fmt::format("; {} are held by {}.", describe_items(summary, holdings.front()),
                              describe_holder(summary, holdings.front()));
  finding.next = record_next(process, "--preset allocations");
  return true;
}

void compare_heaps(const std::vector<ProcessReport>& baseline, std::vector<ProcessReport>& processes) {
  for (ProcessReport& process : processes) {
    const heap::Summary* earlier = earlier_heap_of(process, baseline);
    if (earlier == nullptr || !has_whole_heap(process)) continue;
    const auto compared = std::make_shared<heap::Summary>(*process.heap);
    heap::compare(*earlier, *compared);
    Aggregates figures = process;
    figures.heap = compared;
    process = diagnose(std::move(figures));
  }
}

}  // namespace ep::report
