#include "daemon/sources/sampling/sampling_budget.hpp"

#include <algorithm>

namespace ep::daemon {
namespace {

constexpr double usable_share = 0.4;

// These costs are in seconds, and assume a virtual machine, where timers are expensive.
constexpr double sample_cost = 40e-6;
constexpr double context_switch_cost = 1e-6;
constexpr double descriptor_cost = 10e-6;

// The cost of opening and closing a session, which starts two threads in the app. It includes our own work.
constexpr Nanos burst_session_time = 2500 * microsecond;
// Each stop keeps the runtime from all other commands for up to 100 ms.
constexpr Nanos shortest_burst_interval = 500 * millisecond;
constexpr int64_t fewest_ticks = 3;
constexpr int64_t most_ticks = 350;

}  // namespace

KernelSchedule schedule_kernel_sampler(const config::Cpu& settings, const KernelLoad& load) {
  const double usable = settings.budget * usable_share;
  const double cores = std::max(load.busy_cores, 0.5);  // a quiet app has time to spare
  const double sampling = settings.frequency * sample_cost;
  const double switching = load.switches_per_second * context_switch_cost / cores;
  const Nanos period = second / settings.frequency;
  if (sampling + switching <= usable) return {period, 1, sampling + switching};

  // The time after a thread's last sample in a window is never sampled. So windows use a shorter period,
  // where that adds little to the cost.
  const double boost = std::clamp(switching / sampling / 4, 1.0, 8.0);
  const double opening =
      static_cast<double>(load.descriptors) * descriptor_cost * second / kernel_window / cores;
  const double duty_cycle = usable / (sampling * boost + switching + opening);
  return {static_cast<Nanos>(static_cast<double>(period) / boost), duty_cycle, usable};
}

Nanos burst_cost(int64_t ticks, Nanos tick_cost) {
  return burst_session_time + ticks * tick_cost;
}

Nanos time_to_afford(const config::Cpu& settings, Nanos cost) {
  return static_cast<Nanos>(
      std::min(static_cast<double>(cost) / (settings.budget * usable_share), 1.0 * hour));
}

BurstSchedule schedule_bursts(const config::Cpu& settings, Nanos tick_cost) {
  const int64_t wanted =
      std::clamp<int64_t>(settings.frequency * shortest_burst_interval / second, 1, most_ticks);
  if (time_to_afford(settings, burst_cost(wanted, tick_cost)) <= shortest_burst_interval) {
    return {wanted, std::max(shortest_burst_interval, second / settings.frequency)};
  }
  // Many short bursts give a better profile than a few long ones, but not once opening the sessions is most
  // of the cost.
  const auto allowance = static_cast<Nanos>(settings.budget * usable_share * shortest_burst_interval);
  const Nanos for_ticks = std::max(allowance - burst_session_time, burst_session_time);
  const int64_t ticks = std::min(std::max(for_ticks / std::max<Nanos>(tick_cost, 1), fewest_ticks), wanted);
  return {ticks, std::max(shortest_burst_interval, time_to_afford(settings, burst_cost(ticks, tick_cost)))};
}

}  // namespace ep::daemon
