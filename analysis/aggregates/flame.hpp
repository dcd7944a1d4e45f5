#pragma once

#include "analysis/aggregates/model.hpp"

namespace ep::report {

constexpr size_t max_flame_nodes = 12'000;

// Puts a tree whose parents come before their children in a FlameGraph's order, and drops the lightest nodes.
FlameGraph heaviest_first(FlameGraph nodes);

}  // namespace ep::report
