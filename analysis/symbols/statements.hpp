// Which statement a place in a method's machine code belongs to.
#pragma once

#include "analysis/symbols/portable_pdb.hpp"
#include "analysis/symbols/source_line.hpp"
#include "nettrace/method.hpp"

namespace ep::analysis {

// Of the code from `first` to `last`, which are offsets from the method's start. No line if any of that code
// belongs to no statement.
SourceLine statement_at(const PortablePdb& pdb, const nettrace::Method& method, uint32_t first,
                        uint32_t last);

}  // namespace ep::analysis
