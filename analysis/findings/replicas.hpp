// Compares the replicas of one service: processes that have the same name and ran at the same time.
#pragma once

#include <span>

#include "analysis/findings/finding.hpp"
#include "analysis/traces/time_range.hpp"

namespace ep::report {

constexpr size_t replica_measure_count = 9;
constexpr std::string_view odd_replica_kind = "odd_replica";

// The little that is kept of each process.
struct Replica {
  explicit Replica(const Aggregates& process);

  analysis::TimeRange span;
  std::array<std::optional<float>, replica_measure_count> readings;  // nothing where it was not recorded
};

// The measure in which a replica is furthest from the others.
struct Oddity {
  size_t measure = 0;
  double value = 0;
  double usual = 0;  // the median of the others
  size_t others = 0;
};

// One measure over all the processes of a service.
struct MeasureRange {
  std::string_view key;
  std::string_view label;
  std::string_view unit;
  size_t processes = 0;
  double min = 0;
  double median = 0;
  double max = 0;
};

// `replicas` are in order of time.
std::optional<Oddity> find_oddity(std::span<const Replica> replicas, size_t index);
std::vector<MeasureRange> ranges_of(std::span<const Replica> replicas);

// A sentence without its full stop.
std::string describe(const Oddity& oddity);
Finding odd_replica(const Aggregates& process, const Oddity& oddity);

}  // namespace ep::report
