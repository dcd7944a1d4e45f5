#pragma once

#include "analysis/metrics/process_metrics.hpp"

namespace ep::metrics {

// The metrics of every process that has a recording.
class Registry {
 public:
  struct Process {
    nettrace::OriginPtr origin;  // of its newest recording, which has the newest labels
    ProcessMetrics metrics;

    // Its series, and the counts of what was left out of them.
    void for_each(const std::function<void(const Series&)>& visit) const;
    UtcTime started = utc_now();
  };

  // `after_gap` is for a loss that is not listed in the batch's own gaps.
  void observe(Source source, const nettrace::OriginPtr& origin, const nettrace::Batch& batch,
               bool after_gap);
  // If that was its last recording the process is removed, and given back with its final values.
  std::optional<Process> end(Source source);

  const std::map<std::string, Process>& processes() const { return processes_; }

 private:
  std::map<std::string, Process> processes_;  // by instance
  std::map<Source, std::string> instances_;
};

}  // namespace ep::metrics
