// What a trace cannot tell, and how to record one that can.
#pragma once

#include "analysis/findings/finding.hpp"

namespace ep::report {

// For each section that is empty or lacks stacks, the preset that would fill it.
std::vector<Note> find_missing(const Aggregates& process);

// For each section whose figures could mislead, why.
std::vector<Note> find_caveats(const Aggregates& process);

// Advice for events of this preset that have no stacks.
std::string how_to_get_stacks(const Aggregates& process, std::string_view preset);

}  // namespace ep::report
