#pragma once

#include <string>
#include <string_view>

namespace ep::analysis {

// An SQL statement on one line, with `?` for each literal and list of literals, and without comments. Where
// dialects disagree on the end of a string, the rest is left out. The result has at most 280 bytes.
std::string without_literals(std::string_view sql);

}  // namespace ep::analysis
