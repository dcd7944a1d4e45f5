#include "base/wall_clock.hpp"

namespace ep {

Nanos utc_offset_now() {
  // A pause of this thread between the two readings would look like a clock step, so a slow reading is
  // repeated.
  for (int attempt = 1;; ++attempt) {
    const Timestamp before = monotonic_now();
    const UtcTime utc = utc_now();
    if (monotonic_now() - before < millisecond || attempt == 10) return utc - before;
  }
}

}  // namespace ep
