#pragma once

#include <functional>

#include "base/bytes.hpp"

namespace ep::analysis {

// Gives a part of a file, or less at its end.
using ReadPart = std::function<std::string(uint64_t offset, size_t size)>;

// The PDB in an assembly that was built with DebugType=embedded. Empty if there is none, or if it is damaged
// or larger than `max_bytes`. Any bytes are accepted. Most assemblies have none, and little of those is read.
std::string embedded_pdb(const ReadPart& assembly, size_t max_bytes);

}  // namespace ep::analysis
