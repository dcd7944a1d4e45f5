// A rule is a pure function from the aggregates of a stretch of time to findings. Each has its own file in
// rules/. Their thresholds lie well above what a busy, healthy web app does while it starts and serves, and
// docs/reading-a-report.md lists them.
#pragma once

#include "analysis/findings/finding.hpp"

namespace ep::report {

using Rule = Findings(const Aggregates& process);

Rule find_hot_locks;
Rule find_starvation;
Rule find_gc_pauses;
Rule find_slow_suspension;
Rule find_jit_outliers;
Rule find_exception_storm;
Rule find_top_allocators;
Rule find_losses;
Rule find_tracing_cost;

// The findings of these are ranked by cost.
constexpr std::array app_rules{find_hot_locks,       find_starvation,   find_gc_pauses,
                               find_slow_suspension, find_jit_outliers, find_exception_storm,
                               find_top_allocators};
// The findings of these are about the trace itself, and come last.
constexpr std::array tracing_rules{find_losses, find_tracing_cost};

constexpr size_t max_of_one_kind = 3;
constexpr Nanos long_pause = 200 * millisecond;

}  // namespace ep::report
