#pragma once

#include <optional>
#include <vector>

#include "base/time.hpp"

namespace ep::daemon {

// A policy's `budget`: it decides when a lane is recorded whole, and how long its windows and pauses are
// otherwise. Costs are in the app's CPU time. The caller supplies all times.
class Budget {
 public:
  struct Step {
    Nanos pause = 0;  // on average; the caller adds jitter
    Nanos window = 0;
  };
  struct Status {
    double share = 0;
    bool is_sampled = false;
    double duty_cycle = 1;      // of the lane that is recorded least
    double estimated_cost = 0;  // over the last few seconds, as a share like the budget
    uint64_t windows = 0;
  };

  explicit Budget(double share) : share_(share) {}

  // While the lane is sampled, it has a window about once in each `cycle`.
  size_t add_lane(Nanos cycle = second);
  // The app counts as using at least half a core, as a quiet app has time to spare.
  void set_busy_cores(double cores);

  // For a lane that is recorded whole. Once this has used up the lane's credit, it has a next_step().
  void spend(size_t lane, Nanos cost, Timestamp now);
  void start_sampling(size_t lane, Timestamp now);
  void end_window(size_t lane, Nanos cost, Nanos length, Timestamp now);
  // Absent while the lane is to be recorded whole.
  const std::optional<Step>& next_step(size_t lane) const { return lanes_[lane].step; }

  Status status(Timestamp now) const;

 private:
  struct Lane {
    Nanos cycle = second;
    std::optional<Step> step;
    std::optional<double> credit;  // absent when it is full
    double recent_cost = 0;        // it fades with time
    Timestamp charged_at = 0;
    Nanos calm = 0;  // the length of the latest windows that were within the budget
    Nanos calm_needed = 0;
    std::optional<Timestamp> whole_again_at;
  };

  static double spending(const Lane& lane, Timestamp now);
  static void charge(Lane& lane, Nanos cost, Timestamp now);
  double allowance(const Lane& lane, Timestamp now) const;

  double share_;
  double cores_ = 1;
  std::vector<Lane> lanes_;
  uint64_t windows_ = 0;
};

}  // namespace ep::daemon
