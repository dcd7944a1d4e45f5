#pragma once

#include "analysis/heap/graph.hpp"
#include "analysis/heap/summary.hpp"

namespace ep::heap {

// Fills in the totals, the types, the paths and the rows.
Summary summarize(Graph graph);

// The most memory that reading and summarizing such a graph takes.
uint64_t memory_to_summarize(uint64_t nodes, uint64_t edges);

}  // namespace ep::heap
