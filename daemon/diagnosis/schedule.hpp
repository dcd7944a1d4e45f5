// When the daemon reports on a process, and how much CPU time all those reports may take.
#pragma once

#include <algorithm>

#include "daemon/diagnosis/symptoms.hpp"

namespace ep::daemon {

class ReportSchedule {
 public:
  struct Due {
    Timestamp time = never;
    bool is_urgent = false;
  };

  explicit ReportSchedule(Timestamp now) : reported_at_(now) {}

  void symptoms_shown(Symptoms shown, Timestamp now);
  // `cost` is the CPU time that the report took.
  void reported(Timestamp now, Nanos cost);
  Due next(bool has_ongoing_finding, bool is_awaited) const;

 private:
  std::array<Timestamp, config::symptom_words.size()> shown_at_{};
  Timestamp alert_since_ = 0;
  Timestamp alert_until_ = 0;
  Timestamp reported_at_;
  Nanos cost_ = 0;
  bool has_reported_ = false;
};

// A bucket of CPU time, which fills at a fixed rate.
class ReportAllowance {
 public:
  void spend(Timestamp now, Nanos cost) { full_at_ = std::max(full_at_, now) + cost * time_per_cost; }
  // Half of the bucket is kept for urgent reports.
  Timestamp available_at(bool is_urgent) const {
    return full_at_ - capacity * time_per_cost / (is_urgent ? 1 : 2);
  }

 private:
  static constexpr Nanos capacity = 6 * second;
  static constexpr Nanos time_per_cost = 500;  // 0.2% of a core

  Timestamp full_at_ = 0;
};

}  // namespace ep::daemon
