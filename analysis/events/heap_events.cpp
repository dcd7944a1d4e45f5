#include "analysis/events/heap_events.hpp"

#include <algorithm>

#include "analysis/events/runtime_events.hpp"

namespace ep::analysis {
namespace {

constexpr uint32_t heap_snapshot_plan_id = 40;
constexpr uint32_t own_pause_id = 42;
constexpr size_t runtime_instance_bytes = 2;

size_t bulk_entry_bytes(HeapEvent kind, size_t pointer) {
  if (kind == HeapEvent::nodes) return pointer + 24;
  if (kind == HeapEvent::edges) return pointer + 4;
  return kind == HeapEvent::roots ? 2 * pointer + 5 : 3 * pointer;
}

}  // namespace

HeapEvent heap_event_of(std::string_view provider, uint32_t id) {
  constexpr auto from_15 = std::to_array(
      {HeapEvent::types, HeapEvent::roots, HeapEvent::dependents, HeapEvent::nodes, HeapEvent::edges});
  const HeapEvent kind = id >= 15 && id <= 19 ? from_15.at(id - 15)
                         : id == 38           ? HeapEvent::statics
                                              : HeapEvent::none;
  return kind != HeapEvent::none && provider == nettrace::runtime_provider ? kind : HeapEvent::none;
}

HeapEvent heap_event_of(const nettrace::EventType& type) {
  return heap_event_of(type.provider, type.id);
}

uint32_t decode_gc_number(const nettrace::Event& event) {
  return Cursor(event.payload).u32();
}

uint32_t decode_coming_gc_number(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(4);
  return in.u32() + 1;
}

bool starts_forced_full_gc(const nettrace::Event& event) {
  if (event.type->kind != nettrace::Kind::gc_start) return false;
  const GcStart start = decode_gc_start(event);
  return start.is_induced && start.generation == 2 && !start.in_background;
}

BulkEntries::BulkEntries(const nettrace::Event& event, HeapEvent kind)
    : in_(event.payload), pointer_size_(event.type->pointer_size == 4 ? 4 : 8) {
  index = in_.u32();
  const uint32_t claimed = in_.u32();
  in_.skip(runtime_instance_bytes);
  count = static_cast<uint32_t>(
      std::min<size_t>(claimed, in_.remaining() / bulk_entry_bytes(kind, pointer_size_)));
  is_damaged = !in_.ok() || count != claimed;
}

HeapRoot BulkEntries::next_root() {
  HeapRoot root{.object = in_.pointer(pointer_size_),
                .kind = std::min(in_.read<HeapRoot::Kind>(), HeapRoot::Kind::other)};
  const uint32_t flags = in_.u32();
  root.pins = (flags & 1) != 0;
  root.is_weak = (flags & 2) != 0;
  in_.skip(pointer_size_);
  return root;
}

HeapDependent BulkEntries::next_dependent() {
  const HeapDependent dependent{in_.pointer(pointer_size_), in_.pointer(pointer_size_)};
  in_.skip(pointer_size_);
  return dependent;
}

std::vector<HeapStatic> decode_heap_statics(const nettrace::Event& event) {
  Cursor in(event.payload);
  uint32_t count = in.u32();
  in.skip(8 + runtime_instance_bytes);
  std::vector<HeapStatic> statics;
  for (; count > 0; --count) {
    in.skip(8);
    HeapStatic field{.object = in.u64()};
    in.skip(12);
    field.field = in.text16z();
    if (!in.ok()) break;
    statics.push_back(std::move(field));
  }
  return statics;
}

std::vector<HeapType> decode_heap_types(const nettrace::Event& event) {
  Cursor in(event.payload);
  uint32_t count = in.u32();
  in.skip(runtime_instance_bytes);
  std::vector<HeapType> types;
  for (; count > 0; --count) {
    HeapType type{.id = in.u64(), .module = in.u64()};
    in.skip(4);
    type.is_delegate = (in.u32() & 1) != 0;
    in.skip(1);
    type.name = in.text16z();
    in.skip(size_t{in.u32()} * 8);
    if (!in.ok()) break;
    types.push_back(std::move(type));
  }
  return types;
}

nettrace::EncodedEvent encode(const HeapSnapshotPlan& plan) {
  static const nettrace::TypePtr type = nettrace::make_event_type(
      {.provider = nettrace::own_provider,
       .id = heap_snapshot_plan_id,
       .name = "HeapSnapshot",
       .layout = "u64 EstimatedHeapBytes, u64 BufferBytes, i64 EstimatedPauseNs, bool Lossless"});
  nettrace::EncodedEvent event{type, {}};
  put<uint64_t>(event.payload, plan.heap_bytes);
  put<uint64_t>(event.payload, plan.buffer_bytes);
  put<Nanos>(event.payload, plan.pause);
  put<uint32_t>(event.payload, plan.lossless ? 1 : 0);
  return event;
}

bool is_heap_snapshot_plan(std::string_view provider, uint32_t id) {
  return id == heap_snapshot_plan_id && provider == nettrace::own_provider;
}

nettrace::EncodedEvent encode(const OwnPause& pause, Timestamp event_time) {
  static const nettrace::TypePtr type =
      nettrace::make_event_type({.provider = nettrace::own_provider,
                                 .id = own_pause_id,
                                 .name = "OwnPause",
                                 .layout = "i64 WithinNsAgo, i64 EndedNsAgo"});
  nettrace::EncodedEvent event{type, {}};
  put<Nanos>(event.payload, event_time - pause.within);
  put<Nanos>(event.payload, std::max<Nanos>(event_time - pause.over_by, 0));
  return event;
}

OwnPause decode_own_pause(const nettrace::Event& event) {
  Cursor in(event.payload);
  const auto next_time = [&] {
    return event.time - std::min(std::max<Nanos>(in.read<Nanos>(), 0), event.time);
  };
  const Timestamp within = next_time();
  return {within, next_time()};
}

bool is_own_pause(const nettrace::EventType& type) {
  return type.id == own_pause_id && type.provider == nettrace::own_provider;
}

}  // namespace ep::analysis
