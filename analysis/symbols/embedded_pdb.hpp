#pragma once

#include "base/bytes.hpp"

namespace ep::analysis {

// The PDB in an assembly that was built with DebugType=embedded. Empty if there is none, or if it is damaged
// or larger than `max_bytes`. Any bytes are accepted.
std::string embedded_pdb(Bytes assembly, size_t max_bytes);

}  // namespace ep::analysis
