#pragma once

#include <optional>

#include "analysis/events/requests.hpp"

namespace ep::analysis {

// The record in an event of Microsoft-Extensions-Logging. Nothing for its other events, such as scopes.
std::optional<LogRecord> read_logger_event(const nettrace::Event& event);

}  // namespace ep::analysis
