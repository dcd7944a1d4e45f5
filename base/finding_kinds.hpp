#pragma once

#include <array>
#include <string_view>

namespace ep {

// Every kind that a rule can give. It is here because policy files name kinds, and are read without the
// rules.
inline constexpr auto finding_kinds = std::to_array<std::string_view>({"abnormal_exit",
                                                                       "allocation_storm",
                                                                       "assembly_leak",
                                                                       "cpu_spike",
                                                                       "deadlock",
                                                                       "exception_storm",
                                                                       "forced_gc",
                                                                       "hot_lock",
                                                                       "jit_outlier",
                                                                       "large_object_churn",
                                                                       "long_gc_pause",
                                                                       "lost_events",
                                                                       "memory_growth",
                                                                       "runaway_regex",
                                                                       "slow_suspension",
                                                                       "spinning_thread",
                                                                       "thread_leak",
                                                                       "thread_pool_starvation",
                                                                       "timer_leak",
                                                                       "top_allocator",
                                                                       "tracing_cost",
                                                                       "blocked_finalizer",
                                                                       "hang",
                                                                       "cpu_throttling",
                                                                       "descriptor_leak",
                                                                       "oom_kill",
                                                                       "event_handler_leak",
                                                                       "finalizer_queue",
                                                                       "fragmented_heap",
                                                                       "growing_collection",
                                                                       "pinned_heap",
                                                                       "static_collection",
                                                                       "undisposed_timers"});

}  // namespace ep
