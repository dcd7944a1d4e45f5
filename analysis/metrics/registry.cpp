#include "analysis/metrics/registry.hpp"

namespace ep::metrics {

void Registry::Process::for_each(const std::function<void(const Series&)>& visit) const {
  metrics.for_each(visit);
  const auto count = [&](const char* name, const char* description, uint64_t value) {
    visit({.metric = std::make_shared<Metric>(Metric{name, Instrument::counter, "", description}),
           .started = started,
           .value = static_cast<double>(value)});
  };
  count("eventpiped.metrics.overflow", "Values that got no series of their own, at the limit on series",
        metrics.overflowed());
  count("eventpiped.metrics.unreadable", "Values that could not be read as a number", metrics.unreadable());
}

void Registry::observe(Source source, const nettrace::OriginPtr& origin, const nettrace::Batch& batch,
                       bool after_gap) {
  Process& process = processes_[origin->process.instance];
  if (instances_.try_emplace(source, origin->process.instance).second) process.origin = origin;
  process.metrics.observe(source, batch, after_gap);
}

std::optional<Registry::Process> Registry::end(Source source) {
  const auto known = instances_.extract(source);
  if (known.empty()) return std::nullopt;
  ProcessMetrics& metrics = processes_.at(known.mapped()).metrics;
  metrics.end(source);
  if (metrics.has_sources()) return std::nullopt;
  return std::move(processes_.extract(known.mapped()).mapped());
}

}  // namespace ep::metrics
