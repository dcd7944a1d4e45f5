#pragma once

#include "daemon/diagnosis/live_finding.hpp"

namespace ep::daemon {

// One process's findings over successive reports, with one entry for each kind.
class FindingList {
 public:
  static constexpr Nanos kept_for = hour;

  // Takes the findings of a report that was made at `now`. Gives those that are news: of a new kind or a new
  // episode, or with a new culprit or a new consequence.
  LiveFindings update(const LiveFindings& reported, UtcTime now);
  // The process has ended, so nothing goes on.
  void end();

  const LiveFindings& all() const { return findings_; }
  // When the oldest ongoing finding began, or `never`.
  UtcTime ongoing_since() const;

 private:
  LiveFindings findings_;
};

}  // namespace ep::daemon
