// Checks of how the policies, sinks and triggers fit together.
#pragma once

#include <set>

#include "config/value.hpp"

namespace ep::config {

// `faulty` has the keys, such as sinks.disk, of the definitions that have errors already. What depends on
// them is not checked, so that one mistake gives one error.
void check_config(const Config& config, const std::set<std::string>& faulty, Reading& reading);

// Whether each of the policy's requests fits a diagnostic IPC message, on every version of the runtime.
Status check_request_sizes(const Policy& policy);

}  // namespace ep::config
