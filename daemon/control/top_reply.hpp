// What `top` prints.
#pragma once

#include "daemon/service/status.hpp"

namespace ep::daemon {

std::string top_text(const std::vector<TopRow>& rows);
std::string top_json(const std::vector<TopRow>& rows);

}  // namespace ep::daemon
