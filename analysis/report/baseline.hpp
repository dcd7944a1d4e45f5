#pragma once

#include "analysis/report/model.hpp"

namespace ep::report {

// A change counts when it exceeds both this share of the baseline and its measure's floor.
constexpr double significant_change = 0.2;

// Processes pair by name, or directly when each side has only one name. Several runs give medians.
Baseline compare(const std::vector<ProcessReport>& before, const std::vector<ProcessReport>& after);

}  // namespace ep::report
