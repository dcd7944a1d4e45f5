// nettrace/builtin_events.cpp has the name and type of each field that is skipped here.
#include "analysis/events/runtime_events.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/units.hpp"

namespace ep::analysis {
namespace {

bool is_induced_gc(uint32_t reason) {
  return reason == 1 || reason == 7 || reason == 10;
}

std::string_view gc_reason(uint32_t reason) {
  if (is_induced_gc(reason)) return "induced";
  switch (reason) {
    case 0:
      return "allocation";
    case 2:
    case 9:
    case 11:
    case 13:
      return "low memory";
    case 4:
      return "large allocation";
    case 5:
    case 6:
      return "out of space";
    default:
      return "internal";
  }
}

// The runtime picks one byte in 100 KiB at random, so a sample stands for the object's size divided by the
// probability that such an object is picked.
uint64_t bytes_behind_sample(uint64_t object_size) {
  constexpr double mean_distance = 100 * kibibyte;
  const double size = std::clamp(static_cast<double>(object_size), 1.0, 1e15);
  return static_cast<uint64_t>(size / -std::expm1(-size / mean_distance));
}

Allocation decode_allocation_sample(const nettrace::Event& event) {
  Cursor in(event.payload);
  Allocation sample{.on_small_object_heap = in.u32() == 0};
  in.skip(size_t{2} + event.type->pointer_size);
  sample.type = in.utf16z();
  in.skip(event.type->pointer_size);
  sample.object_size = in.u64();
  if (in.ok()) sample.bytes = bytes_behind_sample(sample.object_size);
  return sample;
}

// A tick stands for all that was allocated since the last one, and names the object that passed 100 KB.
Allocation decode_allocation_tick(const nettrace::Event& event) {
  Cursor in(event.payload);
  Allocation tick{.bytes = in.u32()};
  tick.on_small_object_heap = in.u32() == 0;
  in.skip(2);
  tick.bytes = std::max(tick.bytes, in.u64());
  in.skip(event.type->pointer_size);
  tick.type = in.utf16z();
  in.skip(size_t{4} + event.type->pointer_size);
  tick.object_size = in.u64();
  return tick;
}

}  // namespace

GcStart decode_gc_start(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(4);
  const uint32_t generation = std::min(in.u32(), 2U);
  const uint32_t reason = in.u32();
  return {.generation = generation,
          .reason = gc_reason(reason),
          .is_induced = is_induced_gc(reason),
          .in_background = in.u32() == 1,
          .for_large_object = reason == 4 || reason == 6};
}

bool decode_is_induced(const nettrace::Event& event) {
  return is_induced_gc(Cursor(event.payload).u32());
}

bool is_thread_start(const nettrace::EventType& type) {
  return type.id == 70 && type.provider == nettrace::runtime_provider;
}

bool may_set_timer(const nettrace::EventType& type) {
  return type.id == 150 && type.provider == "System.Diagnostics.Eventing.FrameworkEventSource";
}

// The payload is an id, a kind, a text, a flag, and for a timer its due time and period in milliseconds.
Nanos decode_timer_life(const nettrace::Event& event) {
  constexpr uint32_t timer_kind = 1;
  constexpr uint32_t infinite = UINT32_MAX;
  Cursor in(event.payload);
  in.skip(8);
  const uint32_t kind = in.u32();
  in.utf16z();
  in.skip(4);
  const uint32_t due = in.u32();
  const uint32_t period = in.u32();
  if (!in.ok() || kind != timer_kind || due == infinite) return 0;
  return period != 0 && period != infinite ? never : due * millisecond;
}

uint64_t decode_heap_bytes(const nettrace::Event& event) {
  Cursor in(event.payload);
  uint64_t bytes = 0;
  for (int generation = 0; generation < 4; ++generation) {
    bytes += in.u64();
    in.skip(8);
  }
  in.skip(30);
  return bytes + in.u64();  // the pinned heap, from version 2
}

bool is_gc_settings(const nettrace::EventType& type) {
  return type.kind == nettrace::Kind::rundown_other && type.id == 10;
}

bool tells_memory_load(const nettrace::EventType& type) {
  return type.id == 205 && type.provider == nettrace::runtime_provider;
}

uint32_t decode_memory_load(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(34);
  return in.u32();
}

bool ends_rundown(const nettrace::EventType& type) {
  return type.kind == nettrace::Kind::rundown_other && type.id == 146;
}

uint64_t decode_heap_limit(const nettrace::Event& event) {
  return Cursor(event.payload).u64();
}

SuspendBegin decode_suspend_begin(const nettrace::Event& event) {
  const uint32_t reason = Cursor(event.payload).u32();
  return {.for_gc = reason == 1 || reason == 6,
          .prepares_background_gc = reason == 6,
          .for_sampler = reason == 0};
}

Allocation decode_allocation(const nettrace::Event& event) {
  return event.type->kind == nettrace::Kind::allocation_sampled ? decode_allocation_sample(event)
                                                                : decode_allocation_tick(event);
}

ExceptionThrown decode_exception(const nettrace::Event& event) {
  Cursor in(event.payload);
  ExceptionThrown thrown{.type = in.utf16z(), .message = in.utf16z()};
  in.skip(size_t{4} + event.type->pointer_size);
  thrown.marked_rethrown = (in.u16() & 4) != 0;
  return thrown;
}

ContentionStart decode_contention_start(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(3);
  const uint64_t lock = event.type->pointer_size == 4 ? in.u32() : in.u64();
  in.skip(event.type->pointer_size);
  return {.owner = in.u64(), .lock = lock};
}

bool owners_are_managed_ids(std::string_view runtime_version) {
  return major_version(runtime_version) >= 11;
}

ContentionStop decode_contention_stop(const nettrace::Event& event) {
  Cursor in(event.payload);
  ContentionStop stop{.is_runtime_lock = in.u8() != 0};
  in.skip(2);
  const auto waited = in.read<double>();
  if (in.ok() && std::isfinite(waited) && waited >= 0)
    stop.waited = static_cast<Nanos>(std::min(waited, 1e18));
  return stop;
}

bool decode_task_wait_blocks(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(12);
  return in.u32() == 1;
}

uint32_t decode_worker_count(const nettrace::Event& event) {
  return Cursor(event.payload).u32();
}

std::optional<PoolAdjustment> decode_pool_adjustment(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(8);
  PoolAdjustment adjustment{.target = in.u32()};
  const uint32_t reason = in.u32();
  if (!in.ok()) return std::nullopt;
  if (reason == 6) adjustment.reason = PoolAdjustment::Reason::starvation;
  if (reason == 8) adjustment.reason = PoolAdjustment::Reason::blocking;
  return adjustment;
}

ThreadCreated decode_thread_created(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(16);
  const uint32_t flags = in.u32();
  const uint32_t managed_id = in.u32();
  return {.os_id = in.u32(),
          .managed_id = managed_id,
          .is_gc = (flags & 1) != 0,
          .is_finalizer = (flags & 2) != 0};
}

JitStart decode_jit_start(const nettrace::Event& event) {
  Cursor in(event.payload);
  const uint64_t method = in.u64();
  in.skip(12);
  return {.method = method, .il_bytes = in.u32()};
}

MethodLoad decode_method_load(const nettrace::Event& event) {
  Cursor in(event.payload);
  const uint64_t method = in.u64();
  in.skip(24);
  return {.method = method, .tier = (in.u32() >> 7) & 7, .type = in.utf16z(), .name = in.utf16z()};
}

bool ends_background_jit(const nettrace::EventType& type) {
  return type.id == 284 && type.provider == nettrace::runtime_provider;
}

uint32_t decode_background_jit_methods(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(6);
  return in.u32();
}

uint64_t decode_precompiled_start(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(8);
  for (int text = 0; text < 3; ++text) in.utf16z();
  return in.u64();
}

AssemblyLoadStop decode_assembly_load_stop(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(2);
  AssemblyLoadStop load{.name = in.utf16z(), .path = in.utf16z()};
  for (int text = 0; text < 3; ++text) in.utf16z();
  load.found = in.u32() != 0;
  for (int text = 0; text < 2; ++text) in.utf16z();
  load.was_loaded_before = in.u32() != 0;
  return load;
}

Bytes decode_assembly_name(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(28);
  return in.utf16z();
}

int major_version(std::string_view runtime_version) {
  int major = 0;
  std::from_chars(runtime_version.begin(), runtime_version.end(), major);
  return major;
}

}  // namespace ep::analysis
