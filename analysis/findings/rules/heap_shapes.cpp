#include <algorithm>

#include "analysis/findings/heap_holder.hpp"
#include "analysis/findings/next_steps.hpp"
#include "analysis/findings/rules.hpp"
#include "analysis/findings/wording.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

using HeapShape = heap::Holding::Shape;

// One snapshot cannot show growth, so it takes more to make a finding.
constexpr int64_t least_links_without_growth = 500;
constexpr int64_t least_collection_bytes = 4 * mebibyte;
constexpr int64_t least_collection_growth = 256 * kibibyte;
constexpr int64_t least_pinned_objects = 500;
constexpr int64_t least_free_heap_bytes = 32 * mebibyte;

bool stands_out(const heap::Summary& summary, const heap::Holding& holding) {
  const bool is_static = summary.type_of(summary.root_of(holding.links)).root == heap::RootKind::static_field;
  if (holding.shape != HeapShape::collection)
    return summary.compared_with || summary.paths[holding.links].amount.count >= least_links_without_growth;
  if (summary.compared_with)
    return holding.weight >= std::max(least_collection_growth, summary.growth.bytes / 10);
  return is_static && holding.weight >= std::max(least_collection_bytes, summary.total.bytes / 4);
}

Finding finding_of_holding(const heap::Summary& summary, const heap::Holding& holding) {
  const std::string items = describe_items(summary, holding);
  const std::string holder = describe_holder(summary, holding);
  switch (holding.shape) {
    case HeapShape::event_handlers:
      return {.kind = "event_handler_leak",
              .text = fmt::format("Event handlers are never removed: {} are held by {}.", items, holder),
              .meaning = "An event keeps each subscriber alive for as long as its publisher lives.",
              .advice = "Remove the handler with -= when the subscriber is disposed."};
    case HeapShape::timers:
      return {
          .kind = "undisposed_timers",
          .text = fmt::format("Timers are never disposed: they keep {} alive, through {}.", items, holder),
          .meaning =
              "A timer keeps its callback's objects alive. A pending Task.Delay or timeout has one too.",
          .advice = "Dispose each Timer and CancellationTokenSource, and cancel delays that lost a race."};
    case HeapShape::finalizer_queue:
      return {.kind = "finalizer_queue",
              .text = fmt::format("The finalizer queue is long: {} wait in it.", items),
              .meaning = "They are freed only after their finalizers have run, one at a time on one thread.",
              .advice =
                  "Dispose them, and see with `eventpiped stacks` whether the finalizer thread is blocked."};
    case HeapShape::collection:
      break;
  }
  const bool is_static = summary.type_of(summary.root_of(holding.links)).root == heap::RootKind::static_field;
  return {.kind = is_static ? "static_collection" : "growing_collection",
          .text = fmt::format("A {}collection {}: {} are held by {}.", is_static ? "static " : "",
                              summary.compared_with ? "grows" : "fills the heap", items, holder),
          .meaning = "It is a leak, or a cache that has not reached its size.",
          .advice = "Remove entries when they are done with, or give the collection a limit."};
}

// The type that pinned handles hold most of.
std::string most_pinned_type(const heap::Summary& summary) {
  const auto pinned_count = [&](const heap::Path& path) {
    return summary.type_of(path.parent).root == heap::RootKind::pinned_handle ? path.amount.count : 0;
  };
  const auto most = std::ranges::max_element(summary.paths, {}, pinned_count);
  return pinned_count(*most) * 2 >= summary.pinned_objects ? heap::display_name(summary.types[most->type])
                                                           : "";
}

std::optional<Finding> fragmented_or_pinned(const heap::Summary& summary) {
  const bool is_fragmented = summary.free_bytes >= std::max(least_free_heap_bytes, summary.total.bytes);
  const std::string space =
      fmt::format("{} lie free between {} of objects", size_of(static_cast<double>(summary.free_bytes)),
                  size_of(static_cast<double>(summary.total.bytes)));
  if (summary.pinned_objects >= least_pinned_objects) {
    const std::string type = most_pinned_type(summary);
    return Finding{
        .kind = "pinned_heap",
        .text = fmt::format("{} are pinned{}, and {}.",
                            counted(static_cast<uint64_t>(summary.pinned_objects), "object"),
                            type.empty() ? "" : ", mostly " + type, space),
        .meaning = "The GC cannot move a pinned object, so it cannot give back the space around it.",
        .advice = "Free each pinned GCHandle, or allocate such buffers with GC.AllocateArray(pinned: true).",
        .culprit = type};
  }
  if (!is_fragmented) return std::nullopt;
  return Finding{
      .kind = "fragmented_heap",
      .text = fmt::format("The heap is fragmented: {}.", space),
      .meaning = "The GC does not move objects of 85,000 bytes or more, and moves others only when it must.",
      .advice = "Reuse large buffers with ArrayPool, or set DOTNET_GCConserveMemory."};
}

}  // namespace

Findings find_heap_shapes(const Aggregates& process) {
  if (!process.heap || !process.heap->problem.empty()) return {};
  const heap::Summary& summary = *process.heap;
  Findings findings;
  for (const heap::Holding& holding : heap::find_holdings(summary)) {
    if (!stands_out(summary, holding)) continue;
    Finding finding = finding_of_holding(summary, holding);
    finding.culprit = heap::display_name(summary.type_of(holding.items));
    if (static_cast<size_t>(std::ranges::count(findings, finding.kind, &Finding::kind)) < max_of_one_kind)
      findings.push_back(std::move(finding));
  }
  if (std::optional<Finding> finding = fragmented_or_pinned(summary)) findings.push_back(std::move(*finding));

  const Timestamp earlier = summary.time - (summary.utc - summary.compared_with.value_or(summary.utc));
  for (Finding& finding : findings) {
    finding.confidence = Confidence::likely;
    finding.period = {std::clamp(earlier, std::min(process.start, summary.time), summary.time), summary.time};
    finding.next = finding.kind == "finalizer_queue" ? stacks_next(process)
                   : summary.compared_with
                       ? record_next(process, "--preset allocations")
                       : fmt::format(
                             "eventpiped heap -p {0} -o first.nettrace && sleep 60 && eventpiped heap -p {0} "
                             "--baseline first.nettrace",
                             process.pid);
  }
  return findings;
}

}  // namespace ep::report
