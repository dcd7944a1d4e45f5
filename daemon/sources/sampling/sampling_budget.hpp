// How much each sampler may run. Both aim at 40% of the budget: their costs are estimates, and the other
// policies on the process need room too.
#pragma once

#include "config/config.hpp"

namespace ep::daemon {

struct KernelLoad {
  double switches_per_second = 0;  // all three are 0 for events on CPUs rather than threads
  double busy_cores = 0;
  size_t descriptors = 0;
};

struct KernelSchedule {
  Nanos period = 0;
  double duty_cycle = 1;
  double cost = 0;  // as a share of the app's time
};

constexpr Nanos kernel_window = 200 * millisecond;

KernelSchedule schedule_kernel_sampler(const config::Cpu& settings, const KernelLoad& load);

// The runtime's sampler ticks at this pace, which nothing can change.
constexpr Nanos runtime_tick = 1100 * microsecond;

struct BurstSchedule {
  int64_t ticks = 0;
  Nanos interval = 0;  // from one burst's start to the next, on average
};

// `tick_cost` is how long one tick suspends the app.
BurstSchedule schedule_bursts(const config::Cpu& settings, Nanos tick_cost);
Nanos burst_cost(int64_t ticks, Nanos tick_cost);
// The time over which `cost` must be spread to stay within the budget.
Nanos time_to_afford(const config::Cpu& settings, Nanos cost);

}  // namespace ep::daemon
