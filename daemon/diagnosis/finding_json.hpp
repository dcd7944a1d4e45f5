#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/result.hpp"
#include "daemon/diagnosis/live_finding.hpp"

namespace ep::daemon {

// From the output of `report --format json`.
Result<LiveFindings> parse_findings(std::string_view report);

// As `status` and webhooks give it.
nlohmann::ordered_json to_json_object(const LiveFinding& finding);

}  // namespace ep::daemon
