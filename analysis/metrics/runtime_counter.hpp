#pragma once

#include "analysis/metrics/event_counters.hpp"

namespace ep::metrics {

// Picks one of the runtime's EventCounters out of all that a trace has, without reading the others.
class RuntimeCounter {
 public:
  explicit RuntimeCounter(std::string_view name) { put_text16z(name_, name); }

  static bool may_hold_one(const nettrace::EventType& type) {
    return type.kind == nettrace::Kind::event_counters && type.provider == "System.Runtime";
  }

  // The value as the runtime sent it. Nothing for another counter's event.
  std::optional<Reading> read(const nettrace::Event& event) {
    std::optional<Reading> reading;
    if (as_text(event.payload).starts_with(as_text(name_)) && payload_.read(event))
      counters_.observe(event, payload_, [&](const Observation& seen) { reading = seen.reading; });
    return reading;
  }

 private:
  Buffer name_;  // in UTF-16, to compare with the payload's first field
  nettrace::PayloadReader payload_;
  EventCounters counters_{true};
};

}  // namespace ep::metrics
