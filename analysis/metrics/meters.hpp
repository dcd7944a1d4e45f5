// Reads the events of System.Diagnostics.Metrics. Their fields differ between versions, so they are found by
// name.
#pragma once

#include <map>

#include "analysis/metrics/metric.hpp"
#include "nettrace/payload.hpp"

namespace ep::metrics {

class Meters {
 public:
  // False if the event holds a value that cannot be read.
  bool observe(const nettrace::Event& event, const nettrace::PayloadReader& payload, const Observe& out);
  // Whether this is the runtime saying that it has left out series, at its own limit.
  static bool tells_of_overflow(const nettrace::EventType& type);

 private:
  MetricPtr metric_of(const nettrace::PayloadReader& payload, Instrument instrument);

  std::map<std::pair<std::string, std::string>, std::string> descriptions_;  // by meter and instrument
  Nanos interval_ = 0;
};

}  // namespace ep::metrics
