// A rule is a pure function from the aggregates of a stretch of time to findings. Each has its own file in
// rules/. Their thresholds lie well above what a busy, healthy web app does while it starts and serves, and
// docs/reading-a-report.md lists them.
#pragma once

#include "analysis/findings/finding.hpp"

namespace ep::report {

using Rule = Findings(const Aggregates& process);

Rule find_deadlocks;
Rule find_blocked_finalizer;
Rule find_hang;
Rule find_cpu_spike;
Rule find_memory_growth;
Rule find_timer_leak;
Rule find_assembly_leak;
Rule find_thread_leak;
Rule find_forced_collections;
Rule find_allocation_storm;
Rule find_large_object_churn;
Rule find_abnormal_exit;
Rule find_oom_kill;
Rule find_cpu_throttling;
Rule find_descriptor_leak;
Rule find_hot_locks;
Rule find_starvation;
Rule find_gc_pauses;
Rule find_slow_suspension;
Rule find_jit_outliers;
Rule find_exception_storm;
Rule find_top_allocators;
Rule find_heap_shapes;
Rule find_slow_routes;
Rule find_n_plus_one;
Rule find_exhausted_pool;
Rule find_error_bursts;
Rule find_losses;
Rule find_tracing_cost;

// The findings of these are ranked by cost, once causes.cpp has joined effects to their causes.
constexpr std::array app_rules{find_deadlocks,
                               find_cpu_spike,
                               find_memory_growth,
                               find_timer_leak,
                               find_assembly_leak,
                               find_thread_leak,
                               find_forced_collections,
                               find_allocation_storm,
                               find_large_object_churn,
                               find_hot_locks,
                               find_starvation,
                               find_gc_pauses,
                               find_slow_suspension,
                               find_jit_outliers,
                               find_exception_storm,
                               find_top_allocators,
                               find_abnormal_exit,
                               find_blocked_finalizer,
                               find_hang,
                               find_oom_kill,
                               find_cpu_throttling,
                               find_descriptor_leak,
                               find_heap_shapes,
                               find_slow_routes,
                               find_n_plus_one,
                               find_exhausted_pool,
                               find_error_bursts};
// The findings of these are about the trace itself, and come last.
constexpr std::array tracing_rules{find_losses, find_tracing_cost};

constexpr size_t max_of_one_kind = 3;
constexpr Nanos long_pause = 200 * millisecond;

}  // namespace ep::report
