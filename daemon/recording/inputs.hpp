// Which sources a policy needs. A new kind of source is added here.
#pragma once

#include "daemon/recording/selection.hpp"
#include "daemon/sources/names/name_tracker.hpp"

namespace ep::daemon {

struct Input {
  Selection selection;
  std::function<SourcePtr()> make;  // called again for each attempt
  bool shares_losses = false;       // the session is shared, so its lost events may be another policy's
};

// `names` is null with `rundown: false`.
std::vector<Input> plan_inputs(const AttachmentPtr& attachment, const config::Policy& policy,
                               const std::shared_ptr<NameTracker>& names);

}  // namespace ep::daemon
