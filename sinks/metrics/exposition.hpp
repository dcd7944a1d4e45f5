// Prometheus's text format.
#pragma once

#include "analysis/metrics/registry.hpp"
#include "sinks/metrics/daemon_stats.hpp"

namespace ep::sinks {

// Names that would be alike in Prometheus get a number, "_2" and so on. This class remembers each metric's
// number, so a name keeps its meaning from scrape to scrape.
class Exposition {
 public:
  std::string render(const metrics::Registry& registry, const DaemonStats* daemon);

 private:
  using Identity = std::tuple<std::string, std::string, metrics::Instrument>;  // name, unit, instrument

  const std::string& name_of(const metrics::Metric& metric);
  void forget_unused(const std::set<std::string>& used);

  std::map<Identity, std::string, std::less<>> names_;
  std::set<std::string> taken_;  // with the endings of histograms and summaries
};

}  // namespace ep::sinks
