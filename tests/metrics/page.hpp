#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/subprocess.hpp"

namespace ep::test {

// The values on a /metrics page of the series with this name, whose line also holds `label`.
std::vector<double> samples(const std::string& page, const std::string& name, std::string_view label = "");
// Of the only such series; NaN if there is none, or several.
double sample(const std::string& page, const std::string& name, std::string_view label = "");
// What `promtool check metrics` objects to. Needs require_tool("promtool").
std::string promtool_complaints(const std::string& page);

}  // namespace ep::test
