// Tests one trigger's `when` against the events of one process.
#pragma once

#include <functional>

#include "analysis/metrics/single_copy.hpp"
#include "config/config.hpp"
#include "nettrace/batch.hpp"

namespace ep::triggers {

class Watch {
 public:
  // Called each time the condition is met. The reason is worked out only if it is asked for.
  using Met = std::function<void(const std::function<std::string()>& reason)>;

  virtual ~Watch() = default;
  virtual void observe(metrics::Source source, const nettrace::Batch& batch) = 0;
  virtual void end(metrics::Source source) = 0;
};

// Whether events of this type can bear on the trigger.
bool concerns(const config::Trigger& trigger, const nettrace::EventType& type);

// For a trigger that concerns some type.
std::unique_ptr<Watch> make_watch(const config::Trigger& trigger, Watch::Met met);
std::unique_ptr<Watch> make_metric_watch(const config::MetricCondition& condition, Watch::Met met);

}  // namespace ep::triggers
