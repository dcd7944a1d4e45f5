#pragma once

#include "base/bytes.hpp"

namespace ep::analysis {

Buffer gzip(Bytes plain);

}  // namespace ep::analysis
