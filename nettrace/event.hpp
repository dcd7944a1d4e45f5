#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"
#include "base/time.hpp"

namespace ep::nettrace {

constexpr std::string_view runtime_provider = "Microsoft-Windows-DotNETRuntime";
constexpr std::string_view rundown_provider = "Microsoft-Windows-DotNETRuntimeRundown";
constexpr std::string_view sampler_provider = "Microsoft-DotNETCore-SampleProfiler";
constexpr std::string_view own_provider = "EventPiped";

// The numbers are the format's.
enum class FieldType : uint32_t {
  structure = 1,
  boolean = 3,
  character = 4,
  i8 = 5,
  u8 = 6,
  i16 = 7,
  u16 = 8,
  i32 = 9,
  u32 = 10,
  i64 = 11,
  u64 = 12,
  f32 = 13,
  f64 = 14,
  decimal = 15,
  date = 16,
  guid = 17,
  text = 18,
  array = 19,
  boolean8 = 26,
  bytes = 1000,  // ours: a u32 length and that many bytes
};

struct Field {
  std::string name;
  FieldType type = FieldType::u32;
  std::vector<Field> children;  // a struct's fields, or an array's element
  std::string count_field;      // if set, this earlier field has the array's length, and no prefix does
};

// The events that code here acts on, so that it can switch instead of comparing names.
enum class Kind : uint8_t {
  other,
  // The runtime's.
  gc_start,
  gc_end,
  gc_heap_stats,
  gc_triggered,
  suspend_begin,
  suspend_end,
  restart_begin,
  restart_end,
  allocation_tick,
  allocation_sampled,
  contention_start,
  contention_stop,
  wait_start,
  wait_stop,
  pool_worker_start,
  pool_worker_stop,
  pool_worker_wait,
  pool_adjustment,
  thread_created,
  exception_thrown,
  jit_start,
  method_load,
  method_unload,
  method_offsets,
  r2r_entry_point,
  module_load,
  assembly_load,
  assembly_load_start,
  assembly_load_stop,
  runtime_information,
  // Its rundown.
  rundown_method,
  rundown_offsets,
  rundown_module,
  rundown_other,
  sample,
  // From the class libraries.
  process_info,
  event_counters,
  metrics,
  activity_start,
  activity_stop,
  diagnostic_event,
  set_activity_id,
  task_wait_begin,
  task_wait_end,
  // Ours: see own_events.hpp.
  own_process,
  own_label,
  own_thread_name,
  own_gap,
  own_mapping,
  own_library_load,
  own_end,
  own_dump,
  own_clock_step,  // see clock_step.hpp
};

struct EventType : std::enable_shared_from_this<EventType> {
  std::string provider;
  std::string name;  // never empty: "Event<id>" where nothing names it
  uint32_t id = 0;
  uint32_t version = 0;
  uint32_t level = 0;
  uint64_t keywords = 0;
  uint8_t opcode = 0;
  uint8_t pointer_size = 8;
  Kind kind = Kind::other;
  bool built_in = false;  // the fields are from our table; newer runtimes may append more
  std::vector<Field> fields;
  Buffer definition;  // the metadata row, without its id
  uint64_t key = 0;   // a hash of the definition: equal across streams, so caches can be keyed by it
};

using TypePtr = std::shared_ptr<const EventType>;

// `definition` is a metadata row's payload after its id. A field list that cannot be read leaves the type
// without fields, so that only its own events are affected.
Result<TypePtr> parse_event_type(Bytes definition, unsigned pointer_size);

struct TypeDescription {
  std::string_view provider;
  uint32_t id = 0;
  std::string_view name;
  uint32_t version = 0;
  std::string_view layout;  // flat fields, as in "u32 Count, text Name"
  uint64_t keywords = 0;
  uint32_t level = 4;
};
TypePtr make_event_type(const TypeDescription& description);

// Code addresses, innermost first.
using Stack = std::span<const uint64_t>;

// A view: valid until the reader that gave it moves on.
struct Event {
  const EventType* type = nullptr;
  Timestamp time = 0;
  uint64_t thread = 0;
  Bytes payload;
  Stack stack;
  Guid activity;
  Guid related_activity;
};

}  // namespace ep::nettrace
