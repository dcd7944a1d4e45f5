#pragma once

#include "daemon/recording/pipeline.hpp"

namespace ep::daemon {

// A warning for each kind of loss that a recording has had, with what would prevent it.
std::vector<std::string> advise_on_losses(const config::Policy& policy, const Pipeline::Totals& totals,
                                          bool was_throttled);

}  // namespace ep::daemon
