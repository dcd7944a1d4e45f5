#include "sinks/metrics/store.hpp"

#include "sinks/metrics/exposition.hpp"

namespace ep::sinks {

struct MetricStore::State {
  // Two locks, so that publishing never waits for a batch to be taken in.
  std::mutex series_mutex;
  metrics::Registry registry;
  Exposition exposition;

  std::mutex daemon_mutex;
  std::shared_ptr<const DaemonStats> daemon;
};

MetricStore::MetricStore() : state_(std::make_unique<State>()) {}

MetricStore::~MetricStore() = default;

void MetricStore::publish(DaemonStats stats) {
  const std::lock_guard lock(state_->daemon_mutex);
  state_->daemon = std::make_shared<DaemonStats>(std::move(stats));
}

std::shared_ptr<const DaemonStats> MetricStore::daemon_stats() const {
  const std::lock_guard lock(state_->daemon_mutex);
  return state_->daemon;
}

std::string MetricStore::exposition() {
  const std::shared_ptr<const DaemonStats> daemon = daemon_stats();
  const std::lock_guard lock(state_->series_mutex);
  return state_->exposition.render(state_->registry, daemon.get());
}

void MetricStore::update(const std::function<void(metrics::Registry&)>& change) {
  const std::lock_guard lock(state_->series_mutex);
  change(state_->registry);
}

}  // namespace ep::sinks
