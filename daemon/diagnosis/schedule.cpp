#include "daemon/diagnosis/schedule.hpp"

namespace ep::daemon {
namespace {

// A symptom is new if it has not shown for this long.
constexpr Nanos calm_time = 30 * second;
// The rules need up to 15 s of trouble, and evidence may come later still.
constexpr Nanos alert_length = 35 * second;
constexpr Nanos alert_interval = 4 * second;
// Most symptoms of a healthy app show for a moment only. The rest of such an alert has fewer reports.
constexpr Nanos time_to_fade = 8 * second;
constexpr Nanos faded_interval = 12 * second;
constexpr Nanos ongoing_interval = 15 * second;
// Trouble that is older than the recording shows no symptom.
constexpr Nanos first_interval = 15 * second;
constexpr Nanos routine_interval = minute;

}  // namespace

void ReportSchedule::symptoms_shown(Symptoms shown, Timestamp now) {
  for (size_t index = 0; index < shown.size(); ++index) {
    if (!shown[index]) continue;
    const Timestamp before = std::exchange(shown_at_.at(index), now);
    if (before != 0 && now - before < calm_time) continue;
    if (now > alert_until_) alert_since_ = now;
    alert_until_ = now + alert_length;
  }
}

void ReportSchedule::reported(Timestamp now, Nanos cost) {
  reported_at_ = now;
  cost_ = cost;
  has_reported_ = true;
}

ReportSchedule::Due ReportSchedule::next(bool has_ongoing_finding, bool is_awaited) const {
  // A report that costs much, as one of a flood does, is repeated less often.
  const auto after = [&](Nanos interval, Nanos times_cost) {
    return reported_at_ + std::max(interval, times_cost * cost_);
  };
  if (reported_at_ < alert_until_) {
    const bool has_faded =
        reported_at_ - std::ranges::max(shown_at_) > time_to_fade && !has_ongoing_finding && !is_awaited;
    return {std::max(after(has_faded ? faded_interval : alert_interval, 40), alert_since_ + 2 * second),
            true};
  }
  if (is_awaited) return {after(alert_interval, 50), false};
  if (has_ongoing_finding) return {after(ongoing_interval, 200), false};
  return {after(has_reported_ ? routine_interval : first_interval, 1000), false};
}

}  // namespace ep::daemon
