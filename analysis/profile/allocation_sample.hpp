#pragma once

#include <algorithm>
#include <cmath>

#include "base/units.hpp"

namespace ep::analysis {

// The runtime picks one byte in 100 KiB at random, so a sampled object stands for its size over its chance.
inline double bytes_behind_sample(double object_size) {
  constexpr double mean_distance = 100 * kibibyte;
  const double size = std::max(object_size, 1.0);
  return size / -std::expm1(-size / mean_distance);
}

}  // namespace ep::analysis
