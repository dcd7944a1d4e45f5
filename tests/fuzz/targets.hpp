// The fuzz targets. Each takes any bytes, and throws when the product breaks a promise. libFuzzer calls them
// through scripts/fuzz; replay_test.cpp calls them with the files in inputs/.
#pragma once

#include <stdexcept>

#include "base/bytes.hpp"

namespace ep::fuzz {

void ipc_target(Bytes input);
void trace_target(Bytes input);
void policy_target(Bytes input);
void control_target(Bytes input);
void heap_target(Bytes input);
// The same, and whether the input holds a whole snapshot.
bool is_whole_heap(Bytes input);
// A PDB, or an assembly that holds one.
void pdb_target(Bytes input);
// The same, and how many of the places that it asks for have a line.
size_t lines_in_pdb(Bytes input);

inline void expect(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

}  // namespace ep::fuzz
