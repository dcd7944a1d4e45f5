// Runs `eventpiped report` as a child process, so that a report's memory is never the daemon's, and is given
// back.
#pragma once

#include <atomic>
#include <set>

#include "daemon/diagnosis/live_finding.hpp"
#include "daemon/diagnosis/recent_batches.hpp"

namespace ep::daemon {

struct ReportJob {
  std::set<std::string> folders;  // each holds the traces of only this process
  std::vector<RecentBatches> recent;
  UtcTime since = 0;
};

struct ReportOutcome {
  LiveFindings findings;
  std::string problem;  // why there is no report
  Nanos cost = 0;       // CPU time
};

// It blocks until the child has ended, which it kills after a minute or once `cancelled` is set.
ReportOutcome run_report(const ReportJob& job, const std::atomic<bool>& cancelled);

}  // namespace ep::daemon
