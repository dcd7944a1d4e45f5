#pragma once

#include "analysis/aggregates/model.hpp"

namespace ep::report {

// The memory that it holds, by the lengths of its lists. It errs on the high side.
size_t approximate_bytes(const Aggregates& process);

}  // namespace ep::report
