// The runtime's events as structs, for metrics, triggers, profiles and reports alike. Each decoder takes an
// event of its Kind. A field that an older runtime does not send, or that a short payload lacks, is left
// zero. Texts are UTF-16 views into the payload, since most callers only compare or hash them.
#pragma once

#include <optional>

#include "nettrace/event.hpp"

namespace ep::analysis {

struct GcStart {
  uint32_t generation = 0;  // 0 to 2
  std::string_view reason;  // such as "induced"
  bool is_induced = false;  // the app asked for it
  bool in_background = false;
  bool for_large_object = false;
};
GcStart decode_gc_start(const nettrace::Event& event);

// GCTriggered: whether the app asked for the collection.
bool decode_is_induced(const nettrace::Event& event);

// ThreadCreating, which has no Kind. The thread that starts the new one raises it.
bool is_thread_start(const nettrace::EventType& type);

// The framework's ThreadTransferSend, which has no Kind. It is raised when a timer is set, among other times.
bool may_set_timer(const nettrace::EventType& type);
// How long the timer stays active: `never` for one that repeats, and 0 if the event is not a timer's.
Nanos decode_timer_life(const nettrace::Event& event);

// GCHeapStats: the size of all generations together.
uint64_t decode_heap_bytes(const nettrace::Event& event);

// The rundown's GCSettings, which has no Kind: the heap's hard limit, or 0.
bool is_gc_settings(const nettrace::EventType& type);
uint64_t decode_heap_limit(const nettrace::Event& event);

// GCGlobalHeapHistory, which has no Kind: the percentage in use of the container's memory, or else of the
// machine's. It is 0 for a collection that did not look.
bool tells_memory_load(const nettrace::EventType& type);
uint32_t decode_memory_load(const nettrace::Event& event);

// The last event of a rundown.
bool ends_rundown(const nettrace::EventType& type);

struct SuspendBegin {
  bool for_gc = false;
  bool prepares_background_gc = false;
  bool for_sampler = false;  // the reason "other", which the runtime's sampler gives
};
SuspendBegin decode_suspend_begin(const nettrace::Event& event);

// GCAllocationTick or AllocationSampled.
struct Allocation {
  Bytes type;
  uint64_t bytes = 0;        // that the event stands for
  uint64_t object_size = 0;  // from .NET 6
  bool on_small_object_heap = false;
};
Allocation decode_allocation(const nettrace::Event& event);

struct ExceptionThrown {
  Bytes type;
  Bytes message;
  bool marked_rethrown = false;  // by `throw;`, but not by an await
};
ExceptionThrown decode_exception(const nettrace::Event& event);

struct ContentionStart {
  uint64_t owner = 0;  // from .NET 8; see owners_are_managed_ids()
  uint64_t lock = 0;   // from .NET 8
};
ContentionStart decode_contention_start(const nettrace::Event& event);
// From .NET 11 a lock's owner is a managed thread id, and before that an OS thread id. The event's own
// version does not tell which.
bool owners_are_managed_ids(std::string_view runtime_version);

struct ContentionStop {
  bool is_runtime_lock = false;  // and not one of the app's
  std::optional<Nanos> waited;
};
ContentionStop decode_contention_stop(const nettrace::Event& event);

// TaskWaitBegin: true if the thread blocks, and false for an await, which raises the same event.
bool decode_task_wait_blocks(const nettrace::Event& event);

// A pool worker's start, stop or wait: how many workers exist.
uint32_t decode_worker_count(const nettrace::Event& event);

struct PoolAdjustment {
  enum class Reason : uint8_t { other, starvation, blocking };  // `blocking` is also given for shrinking
  uint32_t target = 0;  // which can be far above the workers that exist
  Reason reason = Reason::other;
};
std::optional<PoolAdjustment> decode_pool_adjustment(const nettrace::Event& event);

struct ThreadCreated {
  uint32_t os_id = 0;
  uint32_t managed_id = 0;
  bool is_gc = false;
  bool is_finalizer = false;
};
ThreadCreated decode_thread_created(const nettrace::Event& event);

struct JitStart {
  uint64_t method = 0;
  uint32_t il_bytes = 0;
};
JitStart decode_jit_start(const nettrace::Event& event);

struct MethodLoad {
  uint64_t method = 0;
  uint32_t tier = 0;  // 0 to 7
  Bytes type;
  Bytes name;
};
MethodLoad decode_method_load(const nettrace::Event& event);

// TieredCompilationBackgroundJitStop, which has no Kind: how many methods the round compiled.
bool ends_background_jit(const nettrace::EventType& type);
uint32_t decode_background_jit_methods(const nettrace::Event& event);

// R2RGetEntryPoint: where the method starts, or 0 if it has no precompiled code.
uint64_t decode_precompiled_start(const nettrace::Event& event);

struct AssemblyLoadStop {
  Bytes name;
  Bytes path;
  bool found = false;
  bool was_loaded_before = false;
};
AssemblyLoadStop decode_assembly_load_stop(const nettrace::Event& event);
// AssemblyLoad: the full name.
Bytes decode_assembly_name(const nettrace::Event& event);

// The 8 of "8.0.4", or 0.
int major_version(std::string_view runtime_version);

}  // namespace ep::analysis
