#pragma once

#include "base/time.hpp"

namespace ep::analysis {

// The time that a sample without a weight stands for. The runtime's sampler sleeps between ticks, so they
// come further apart than the stream's `interval`. A much longer silence means that the thread was not
// sampled.
// `previous` is the time of the thread's last sample, or 0.
inline Nanos tick_length(Timestamp previous, Timestamp time, Nanos interval) {
  const Nanos since = time - previous;
  return previous != 0 && since > 0 && since / 20 <= interval ? since : interval;
}

}  // namespace ep::analysis
