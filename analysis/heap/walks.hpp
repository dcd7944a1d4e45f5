// Finds the runtime's walks of the heap among a process's events, without reading their objects.
#pragma once

#include <functional>
#include <unordered_map>

#include "analysis/heap/types.hpp"
#include "nettrace/event.hpp"

namespace ep::heap {

// Gives the same events at each call. Those of one thread are in order, and the others need not be.
using EventPass = std::function<void(const std::function<void(const nettrace::Event&)>&)>;

struct Walk {
  Timestamp start = 0;
  Timestamp end = 0;
  uint64_t nodes = 0;
  uint64_t edges = 0;
  uint64_t roots = 0;       // with static fields and dependent handles
  uint64_t heap_bytes = 0;  // with the free space between the objects; 0 if that is not known
  std::string problem;      // what it lacks
};

// By the runtime's id. The runtime may describe a type in only one of several walks.
using KnownTypes = std::unordered_map<uint64_t, Type>;
constexpr size_t max_types = 1'000'000;
constexpr size_t max_type_name_bytes = 1024;
void learn_types(const nettrace::Event& event, KnownTypes& types);

struct Walks {
  std::vector<Walk> all;  // in time order
  KnownTypes types;
};

Walks find_walks(const EventPass& pass);

}  // namespace ep::heap
