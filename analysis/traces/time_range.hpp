// --since and --until.
#pragma once

#include <algorithm>

#include "base/result.hpp"
#include "base/time.hpp"

namespace ep::analysis {

// Both ends are included.
struct TimeRange {
  UtcTime since = -never;
  UtcTime until = never;

  bool is_everything() const { return since == -never && until == never; }
  bool contains(UtcTime time) const { return time >= since && time <= until; }
  bool overlaps(const TimeRange& other) const { return other.until >= since && other.since <= until; }
  TimeRange joined(const TimeRange& other) const {
    return {std::min(since, other.since), std::max(until, other.until)};
  }
};

constexpr TimeRange no_time{never, -never};

struct TimeBound {
  enum class From : uint8_t { nowhere, epoch, trace_start, trace_end };
  From from = From::nowhere;
  Nanos offset = 0;
};

// As typed, before the traces that it may be relative to have been read.
struct TimeSelection {
  TimeBound since;
  TimeBound until;

  // `span` is that of all the traces. Fails if the range ends before it begins.
  Result<TimeRange> resolve(const TimeRange& span) const;
};

// Each is RFC 3339, "+2s" from the traces' start, "-5m" from their end, or empty for no bound.
Result<TimeSelection> parse_time_selection(std::string_view since, std::string_view until);

}  // namespace ep::analysis
