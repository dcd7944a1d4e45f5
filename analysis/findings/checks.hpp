#pragma once

#include "analysis/findings/finding.hpp"

namespace ep::report {

// For each thing that the rules look for: whether it was found, was well, or could not be judged.
std::vector<Check> list_checks(const Aggregates& process, const Findings& findings);

}  // namespace ep::report
