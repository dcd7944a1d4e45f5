// The offset from the monotonic clock to UTC. NTP's gradual corrections apply to both clocks, so the offset
// changes only when the wall clock is set, or the machine resumes from a pause.
#pragma once

#include "base/time.hpp"

namespace ep {

// Add it to a Timestamp for UTC.
Nanos utc_offset_now();

// Whether two offsets differ by more than the error of reading them.
inline bool is_clock_step(Nanos offset, Nanos other) {
  constexpr Nanos smallest_step = 50 * millisecond;
  return offset > other + smallest_step || offset < other - smallest_step;
}

}  // namespace ep
