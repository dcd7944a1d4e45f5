#pragma once

#include "analysis/findings/finding.hpp"

namespace ep::report {

// While a cold app compiles its code, threads queue for the locks of lazy initialisation and the pool grows.
// This removes the findings that say no more than that, and gives a note for each.
std::vector<Note> set_aside_warm_up(const Aggregates& process, Findings& findings);

}  // namespace ep::report
