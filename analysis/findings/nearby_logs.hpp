#pragma once

#include "analysis/aggregates/ranking.hpp"
#include "analysis/findings/finding.hpp"

namespace ep::report {

struct NearbyLog {
  const LogLine* example = nullptr;
  uint64_t count = 0;
};

// The commonest warnings and errors in the time of a finding, and in the seconds before it.
inline std::vector<NearbyLog> logs_around(const Aggregates& process, const Finding& finding) {
  const Period around{finding.period.since - 5 * second, finding.period.until};
  std::vector<NearbyLog> nearby;
  for (const LogGroup& group : process.logs) {
    const auto count = static_cast<uint64_t>(group.count.sum(around));
    if (count > 0) nearby.push_back({&group.first, count});
  }
  keep_largest(nearby, &NearbyLog::count, 3);
  return nearby;
}

}  // namespace ep::report
