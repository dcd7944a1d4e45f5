#pragma once

#include "analysis/metrics/process_metrics.hpp"
#include "sinks/metrics/daemon_stats.hpp"

namespace ep::sinks {

// The series of one metric are next to each other. They lack the policy file's labels, and a start time.
std::vector<metrics::Series> daemon_series(const DaemonStats& stats);

}  // namespace ep::sinks
