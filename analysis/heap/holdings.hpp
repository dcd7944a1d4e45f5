// The places where few objects hold many, which is what a leak looks like.
#pragma once

#include "analysis/heap/summary.hpp"

namespace ep::heap {

struct Holding {
  enum class Shape : uint8_t { collection, event_handlers, timers, finalizer_queue };
  Shape shape = Shape::collection;
  PathId links = 0;  // the first path that has many objects: a collection's items, the delegates, the timers
  PathId items = 0;  // that path, or the one below it that has many of the app's own objects
  int64_t weight = 0;
};

constexpr int64_t many_objects = 100;

// Heaviest first. If the summary has been compared with another, only growth counts: "many" is then that many
// more, and the weight is the bytes gained.
std::vector<Holding> find_holdings(const Summary& summary);

}  // namespace ep::heap
