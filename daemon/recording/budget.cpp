#include "daemon/recording/budget.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/sources/sampling/sampling_budget.hpp"

namespace ep::daemon {
namespace {

// A lane can save this much of its allowance, so that a burst and the start of a storm are recorded whole.
constexpr double saved_time = 10.0 * second;
constexpr double fading_time = 5.0 * second;
constexpr Budget::Step first_step{200 * millisecond, 20 * millisecond};
constexpr Nanos shortest_window = 5 * millisecond;
// A session takes up to 100 ms to stop.
constexpr Nanos shortest_pause = 200 * millisecond;
constexpr Nanos longest_pause = 5 * minute;
constexpr Nanos least_calm = 300 * millisecond;
constexpr Nanos most_calm = 10 * second;

}  // namespace

size_t Budget::add_lane(Nanos cycle) {
  lanes_.push_back({.cycle = cycle});
  return lanes_.size() - 1;
}

void Budget::set_busy_cores(double cores) {
  cores_ = std::max(cores, 0.5);
}

// In cores.
double Budget::spending(const Lane& lane, Timestamp now) {
  return lane.recent_cost * std::exp(static_cast<double>(lane.charged_at - now) / fading_time) / fading_time;
}

void Budget::charge(Lane& lane, Nanos cost, Timestamp now) {
  lane.recent_cost = spending(lane, now) * fading_time + static_cast<double>(cost);
  lane.charged_at = now;
}

// In cores. A lane may use what the others leave, and always an equal part.
double Budget::allowance(const Lane& lane, Timestamp now) const {
  const double all = share_ * cores_;
  double left = all;
  for (const Lane& other : lanes_) {
    if (&other != &lane) left -= spending(other, now);
  }
  return std::max(left, all / static_cast<double>(lanes_.size()));
}

void Budget::spend(size_t index, Nanos cost, Timestamp now) {
  Lane& lane = lanes_[index];
  const double most = share_ * cores_ * saved_time;
  const double earned = allowance(lane, now) * static_cast<double>(now - lane.charged_at);
  const double credit = std::min(lane.credit.value_or(most) + earned, most) - static_cast<double>(cost);
  lane.credit = std::max(credit, 0.0);
  charge(lane, cost, now);
  if (credit < 0) start_sampling(index, now);
}

void Budget::start_sampling(size_t index, Timestamp now) {
  Lane& lane = lanes_[index];
  if (lane.step) return;
  lane.step = first_step;
  lane.calm = 0;
  // The start of each storm costs more than the budget, so a storm that keeps returning stays sampled longer.
  const bool has_returned = lane.whole_again_at && now - *lane.whole_again_at < minute;
  lane.calm_needed =
      has_returned ? std::min(4 * lane.calm_needed, most_calm) : least_calm * lane.cycle / second;
}

void Budget::end_window(size_t index, Nanos cost, Nanos length, Timestamp now) {
  Lane& lane = lanes_[index];
  ++windows_;
  const auto on = static_cast<double>(std::max(length, shortest_window));
  const double rate = std::min(static_cast<double>(cost) / on, std::max(cores_, 1.0));
  const auto of_session = static_cast<double>(burst_cost(0, 0));
  const double spent = rate * on + of_session;
  charge(lane, static_cast<Nanos>(spent), now);

  const double allowed = allowance(lane, now);
  lane.calm = rate <= 0.8 * allowed ? lane.calm + length : 0;
  if (lane.calm >= lane.calm_needed) {
    lane.step.reset();
    lane.credit = allowed * second;
    lane.whole_again_at = now;
    return;
  }
  // The cycle is longer where opening the sessions would otherwise be most of the cost.
  const auto cycle = static_cast<double>(lane.cycle);
  const double for_events = std::max(allowed * cycle - of_session, of_session);
  const double longest = std::min(4 * on * cycle / second, cycle / 2);
  const double window = rate > 0 ? std::clamp(for_events / rate, 1.0 * shortest_window, longest) : longest;
  const double pause = std::clamp(spent / allowed - on, 1.0 * shortest_pause, 1.0 * longest_pause);
  lane.step = {static_cast<Nanos>(pause), static_cast<Nanos>(window)};
}

Budget::Status Budget::status(Timestamp now) const {
  Status status{.share = share_, .windows = windows_};
  for (const Lane& lane : lanes_) {
    status.estimated_cost += spending(lane, now) / cores_;
    if (!lane.step) continue;
    status.is_sampled = true;
    const auto [pause, window] = *lane.step;
    status.duty_cycle =
        std::min(status.duty_cycle, static_cast<double>(window) / static_cast<double>(window + pause));
  }
  return status;
}

}  // namespace ep::daemon
