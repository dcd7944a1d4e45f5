// A stream's header gives the offset from its monotonic times to UTC. This event of ours gives the new offset
// after the wall clock has been set.
#pragma once

#include "nettrace/own_events.hpp"

namespace ep::nettrace {

struct ClockStep {
  Timestamp time = 0;    // the event's
  Nanos utc_offset = 0;  // for events from that time on
};

EncodedEvent encode(const ClockStep& step);
ClockStep decode_clock_step(const Event& event);

// `steps` are in time order, and `initial` holds before the first.
Nanos utc_offset_at(Timestamp time, Nanos initial, std::span<const ClockStep> steps);

}  // namespace ep::nettrace
