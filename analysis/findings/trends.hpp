// The shapes that rules look for in a process's history.
#pragma once

#include <optional>

#include "analysis/aggregates/series.hpp"

namespace ep::report {

// A time of trouble, and the time before it that it is compared with. `past` may be empty.
struct Episode {
  Period past;
  Period period;
};

// The episode that has this period, and up to a minute before it as its past.
Episode with_past(const Period& period, Timestamp trace_start);

// A rate that stayed well above its own past.
struct Rise : Episode {
  double before = 0;  // the median
  double during = 0;  // the mean

  double excess() const { return (during - before) * ratio(period.length(), second); }
};
constexpr size_t readings_of_a_past = 5;
constexpr Nanos shortest_rise = 8 * second;
// The largest rise by both `floor` and `factor`. Nothing if it keeps coming back, as a scheduled job's does.
std::optional<Rise> find_rise(const Track& rate, double floor, double factor);

// A level that climbed steadily, and was still climbing at its last reading.
struct Growth : Episode {
  double from = 0;
  double to = 0;
  bool follows_calm = false;

  double amount() const { return to - from; }
  double rate() const { return amount() / ratio(period.length(), second); }
  // Without a calm time before it, a short growth looks the same as the warming of a cache.
  bool may_be_warm_up() const { return !follows_calm && period.length() < minute; }
};
constexpr Nanos shortest_growth = 10 * second;
// Growth by both `floor` and `share` of where it began, to more than any earlier peak.
std::optional<Growth> find_growth(const Track& level, double floor, double share);

// Events that follow each other closely.
struct Run {
  Period period;
  uint64_t count = 0;
};
// The run with the most events, among those that have no pause longer than `longest_pause`.
Run longest_run(const Track& counts, Nanos longest_pause);

// The busy time around the highest step of a series.
Period around_peak(const Series& series);

}  // namespace ep::report
