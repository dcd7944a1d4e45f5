#include "daemon/recording/loss_advice.hpp"

namespace ep::daemon {

std::vector<std::string> advise_on_losses(const config::Policy& policy, const Pipeline::Totals& totals,
                                          bool was_throttled) {
  using enum nettrace::GapReason;
  const auto lost = [&](nettrace::GapReason reason) { return totals.lost[static_cast<size_t>(reason)] > 0; };
  const auto paused = [&](nettrace::GapReason reason) {
    return totals.missed[static_cast<size_t>(reason)] > 0;
  };
  std::vector<std::string> advice;
  if (was_throttled) {
    advice.push_back(fmt::format(
        "throttled: it went over max_rate ({} events a second), so its sessions were stopped for a while; "
        "ask for less, or raise max_rate",
        policy.max_rate.value_or(0)));
  }
  if (lost(runtime_buffer)) {
    advice.push_back(
        fmt::format("events were lost in the app, whose buffer of {} was full; raise buffer, or ask for less "
                    "(an event over 64 KB is lost whatever the buffer)",
                    format_size(policy.buffer)));
  }
  if (lost(too_large)) {
    advice.emplace_back(
        "events were lost in the app although its buffer had room: the runtime drops any event that is too "
        "large (over 64 KB), and no setting changes that");
  }
  if (lost(daemon_stalled) || paused(daemon_stalled))
    advice.emplace_back(
        "data is missing because eventpiped stalled: it was stopped, paused or starved of CPU");
  if (lost(kernel_buffer)) advice.emplace_back("CPU samples were lost in the kernel; lower cpu.frequency");
  if (lost(undecodable))
    advice.emplace_back("events that could not be decoded were dropped, because redact cannot check them");
  return advice;
}

}  // namespace ep::daemon
