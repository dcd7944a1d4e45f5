#pragma once

#include "analysis/aggregates/model.hpp"

namespace ep::report {

constexpr size_t max_flame_nodes = 12'000;

// Sorts the nodes heaviest first, and keeps at most max_flame_nodes. In `nodes`, parents must come before
// their children.
FlameGraph heaviest_first(FlameGraph nodes);

}  // namespace ep::report
