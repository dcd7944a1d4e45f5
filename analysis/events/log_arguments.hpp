#pragma once

#include <string>
#include <vector>

namespace ep::analysis {

// The names and values in a LogRecord's `arguments`. A text that is no JSON object has none.
std::vector<std::pair<std::string, std::string>> parse_log_arguments(const std::string& json);

// The argument that holds the message's template.
constexpr std::string_view log_template_argument = "{OriginalFormat}";

}  // namespace ep::analysis
