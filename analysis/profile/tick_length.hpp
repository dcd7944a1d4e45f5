#pragma once

#include "base/time.hpp"

namespace ep::analysis {

// The time that a sample without a weight stands for. The runtime's sampler sleeps between ticks, so they
// come further apart than the stream's `interval`. A much longer silence means that the thread was not
// sampled.
inline Nanos tick_length(Nanos since_last_sample, Nanos interval) {
  return since_last_sample > 0 && since_last_sample / 20 <= interval ? since_last_sample : interval;
}

}  // namespace ep::analysis
