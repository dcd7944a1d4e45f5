#include "nettrace/clock_step.hpp"

#include <algorithm>

namespace ep::nettrace {

EncodedEvent encode(const ClockStep& step) {
  static const TypePtr type =
      make_event_type({.provider = own_provider, .id = 20, .name = "ClockStep", .layout = "i64 UtcNs"});
  EncodedEvent event{type, {}};
  put<UtcTime>(event.payload, step.time + step.utc_offset);
  return event;
}

ClockStep decode_clock_step(const Event& event) {
  // A damaged time must not overflow the sums that it goes into.
  return {event.time, std::clamp<UtcTime>(Cursor(event.payload).read<UtcTime>(), 0, never / 2) - event.time};
}

Nanos utc_offset_at(Timestamp time, Nanos initial, std::span<const ClockStep> steps) {
  const auto next = std::ranges::upper_bound(steps, time, {}, &ClockStep::time);
  return next == steps.begin() ? initial : std::prev(next)->utc_offset;
}

}  // namespace ep::nettrace
