#pragma once

#include <array>
#include <string_view>

namespace ep {

// Every kind that a rule can give. It is here because policy files name kinds, and are read without the
// rules.
// clang-format off
inline constexpr auto finding_kinds = std::to_array<std::string_view>({
    "abnormal_exit", "allocation_storm", "assembly_leak", "blocked_finalizer", "cpu_spike", "cpu_throttling",
    "connection_pool",
    "deadlock", "descriptor_leak", "error_burst", "event_handler_leak", "exception_storm", "finalizer_queue",
    "forced_gc", "fragmented_heap", "growing_collection", "hang", "hot_lock", "jit_outlier",
    "large_object_churn", "long_gc_pause", "lost_events", "memory_growth", "n_plus_one", "oom_kill",
    "pinned_heap", "runaway_regex", "slow_dependency", "slow_route", "slow_suspension", "spinning_thread",
    "static_collection", "thread_leak", "thread_pool_starvation", "timer_leak", "top_allocator",
    "tracing_cost", "undisposed_timers"});
// clang-format on

}  // namespace ep
