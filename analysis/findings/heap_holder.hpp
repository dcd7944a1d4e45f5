// What a heap snapshot adds to the findings.
#pragma once

#include "analysis/findings/analyze.hpp"
#include "analysis/heap/holdings.hpp"

namespace ep::report {

// "5,000 Shop.Order objects (12MiB)", and with an earlier snapshot how many of them are new.
std::string describe_items(const heap::Summary& summary, const heap::Holding& holding);
// The path from the root to what holds the many objects.
std::string describe_holder(const heap::Summary& summary, const heap::Holding& holding);

// Ends the sentence of a finding about a growing heap with the type and its holder. False, with the command
// that takes a snapshot as the finding's next step, if no snapshot shows them.
bool name_heap_holder(Finding& finding, const Aggregates& process);

// Compares each process's heap with that of the same process in the baseline, or else of one with the same
// name, or of the only one. It then applies the rules again.
void compare_heaps(const std::vector<ProcessReport>& baseline, std::vector<ProcessReport>& processes);

}  // namespace ep::report
