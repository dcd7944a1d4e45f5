#pragma once

#include "analysis/report/model.hpp"

namespace ep::report {

// The app's problems, costliest first, then those of the tracing itself.
std::vector<Finding> find_problems(const ProcessReport& process);

// For each section that is empty or lacks stacks, the preset that would fill it.
std::vector<Missing> find_missing(const ProcessReport& process);

}  // namespace ep::report
