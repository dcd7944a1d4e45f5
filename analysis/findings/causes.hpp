#pragma once

#include "analysis/findings/finding.hpp"

namespace ep::report {

// Makes each finding that another one explains a consequence of that one.
Findings with_effects_under_causes(Findings findings);

}  // namespace ep::report
