#include "base/wall_clock.hpp"

namespace ep {

Nanos utc_offset_now() {
  // If the thread is paused between the two clocks, the pause would look like a step.
  for (int attempt = 1;; ++attempt) {
    const Timestamp before = monotonic_now();
    const UtcTime utc = utc_now();
    if (monotonic_now() - before < millisecond || attempt == 10) return utc - before;
  }
}

}  // namespace ep
