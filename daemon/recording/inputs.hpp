// Which sources a policy needs. A new kind of source is added here.
#pragma once

#include "daemon/recording/selection.hpp"
#include "daemon/sources/names/name_tracker.hpp"

namespace ep::daemon {

struct Input {
  Selection selection;
  std::function<SourcePtr()> make;  // called again for each attempt
  std::optional<PoolKey> pool;      // set if its session is shared, so that a loss may be another policy's
  std::optional<Nanos> event_cost;  // set if it may be sampled under the policy's budget
  bool has_exceptions = false;
};

// `names` is null with `rundown: false`.
std::vector<Input> plan_inputs(const AttachmentPtr& attachment, const config::Policy& policy,
                               const std::shared_ptr<NameTracker>& names);

}  // namespace ep::daemon
