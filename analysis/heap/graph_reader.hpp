#pragma once

#include "analysis/heap/graph.hpp"
#include "analysis/heap/walks.hpp"

namespace ep::heap {

// Reads a walk that has no problem, in two passes. It fails, with what is wrong, if its parts do not fit
// together.
Result<Graph> read_graph(const EventPass& pass, const Walk& walk, KnownTypes types);

}  // namespace ep::heap
