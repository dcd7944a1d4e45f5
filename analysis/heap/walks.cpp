#include "analysis/heap/walks.hpp"

#include <algorithm>
#include <array>

#include "analysis/events/heap_events.hpp"
#include "analysis/events/runtime_events.hpp"
#include "analysis/heap/graph.hpp"
#include "base/text.hpp"

namespace ep::heap {
namespace {

using analysis::HeapEvent;

// One event, without its entries.
struct Mark {
  enum class Kind : uint8_t { start, nodes, edges, roots, dependents, statics, end, heap_size };
  Timestamp time = 0;
  Kind kind = Kind::start;
  uint32_t index = 0;
  uint64_t amount = 0;
  bool is_damaged = false;
  auto operator<=>(const Mark&) const = default;
};

std::optional<Mark> mark_of(const nettrace::Event& event, HeapEvent part) {
  using enum Mark::Kind;
  if (event.type->kind == nettrace::Kind::gc_start) return Mark{event.time, start};
  if (event.type->kind == nettrace::Kind::gc_end) return Mark{event.time, end};
  if (event.type->kind == nettrace::Kind::gc_heap_stats)
    return Mark{event.time, heap_size, 0, analysis::decode_heap_bytes(event)};
  if (part == HeapEvent::none || part == HeapEvent::types) return std::nullopt;
  if (part == HeapEvent::statics)
    return Mark{event.time, statics, 0, analysis::decode_heap_statics(event).size()};
  const analysis::BulkEntries entries(event, part);
  const Mark::Kind kind = part == HeapEvent::nodes   ? nodes
                          : part == HeapEvent::edges ? edges
                          : part == HeapEvent::roots ? roots
                                                     : dependents;
  return Mark{event.time, kind, entries.index, entries.count, entries.is_damaged};
}

// One collection, which may have no walk.
struct Collection {
  Walk walk;
  bool has_start = false;
  bool has_hole = false;
  std::array<uint32_t, 8> events{};  // by Mark::Kind

  uint32_t& events_of(Mark::Kind kind) { return events.at(static_cast<size_t>(kind)); }

  void add(const Mark& mark) {
    using enum Mark::Kind;
    if (!has_start && !has_walk()) walk.start = mark.time;
    walk.end = mark.time;
    const uint32_t expected = events_of(mark.kind)++;
    has_hole = has_hole || mark.is_damaged || (mark.kind != statics && mark.index != expected);
    (mark.kind == nodes ? walk.nodes : mark.kind == edges ? walk.edges : walk.roots) += mark.amount;
  }

  bool has_walk() const { return walk.nodes + walk.edges + walk.roots > 0; }

  Walk finish(bool has_end) {
    if (!has_start) {
      walk.problem = "its start is missing";
    } else if (has_hole) {
      walk.problem = "some of its events are missing or damaged";
    } else if (!has_end || events_of(Mark::Kind::roots) == 0 || walk.nodes == 0) {
      walk.problem = "its end is missing";
    } else if (walk.nodes + walk.roots > max_nodes || walk.edges + walk.nodes + 2 * walk.roots > max_edges) {
      walk.problem = fmt::format("it exceeds the limit of {} objects or {} references", max_nodes, max_edges);
    }
    return walk;
  }
};

std::vector<Walk> walks_among(const std::vector<Mark>& marks) {
  std::vector<Walk> walks;
  Collection current;
  bool follows_walk = false;
  for (const Mark& mark : marks) {
    if (mark.kind == Mark::Kind::heap_size) {
      if (std::exchange(follows_walk, false)) walks.back().heap_bytes = mark.amount;
    } else if (mark.kind == Mark::Kind::start || mark.kind == Mark::Kind::end) {
      const bool is_end = mark.kind == Mark::Kind::end;
      if (is_end) current.walk.end = mark.time;
      if (current.has_walk()) walks.push_back(current.finish(is_end));
      follows_walk = is_end && current.has_walk();
      current = {.walk = {.start = mark.time}, .has_start = !is_end};
    } else {
      current.add(mark);
    }
  }
  if (current.has_walk()) walks.push_back(current.finish(false));
  return walks;
}

}  // namespace

void learn_types(const nettrace::Event& event, KnownTypes& types) {
  for (const analysis::HeapType& type : analysis::decode_heap_types(event)) {
    if (!type.name.empty() && types.size() < max_types)
      types[type.id] = {valid_utf8(type.name, max_type_name_bytes), type.is_delegate, {}, type.module};
  }
}

Walks find_walks(const EventPass& pass) {
  Walks walks;
  std::vector<Mark> marks;
  pass([&](const nettrace::Event& event) {
    const HeapEvent part = analysis::heap_event_of(*event.type);
    if (part == HeapEvent::types) learn_types(event, walks.types);
    if (const std::optional<Mark> mark = mark_of(event, part)) marks.push_back(*mark);
  });
  // Two sinks may each have a copy of one snapshot.
  std::ranges::sort(marks);
  marks.erase(std::unique(marks.begin(), marks.end()), marks.end());
  walks.all = walks_among(marks);
  return walks;
}

}  // namespace ep::heap
