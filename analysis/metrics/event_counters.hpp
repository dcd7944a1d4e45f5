// Reads EventCounters, and gives the runtime's own the names that OpenTelemetry has for them.
#pragma once

#include <map>

#include "analysis/metrics/metric.hpp"
#include "nettrace/payload.hpp"

namespace ep::metrics {

class EventCounters {
 public:
  // With `as_sent`, the runtime's counters keep their own names and units too.
  explicit EventCounters(bool as_sent) : as_sent_(as_sent) {}

  // False if the event holds no readable value.
  bool observe(const nettrace::Event& event, const nettrace::PayloadReader& payload, const Observe& out);

 private:
  bool observe_runtime_counter(const std::string& counter, Reading reading, const Observe& out);
  void observe_collections(size_t generation, const Reading& reading, const Observe& out);

  bool as_sent_;
  std::map<std::string, double> totals_;  // of the counters that send a total, not an increase
  std::array<double, 3> collections_{};   // by generation, not yet given out
};

}  // namespace ep::metrics
