#pragma once

#include <functional>

#include "sinks/metrics/daemon_stats.hpp"

namespace ep::metrics {
class Registry;
}

namespace ep::sinks {

// What /metrics shows: the series that the prometheus sinks feed, and the daemon's own. A daemon has one, for
// its whole life. Any thread may call it.
class MetricStore {
 public:
  MetricStore();
  ~MetricStore();
  MetricStore(const MetricStore&) = delete;
  MetricStore& operator=(const MetricStore&) = delete;

  void publish(DaemonStats stats);
  // In Prometheus's text format.
  std::string exposition();

  // For the outputs.
  std::shared_ptr<const DaemonStats> daemon_stats() const;  // null before the first publish()
  void update(const std::function<void(metrics::Registry&)>& change);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ep::sinks
