// Under a budget, a policy's requests are divided into lanes. Each lane has sessions of its own and is
// sampled on its own, so that a storm of one kind of event does not hide the rare events of another.
#pragma once

#include "config/config.hpp"

namespace ep::config {

// `whole` is never sampled, and `other` has whatever no other lane takes.
enum class Lane : uint8_t { whole, contention, exceptions, allocations, waits, thread_pool, other };

// Without a budget, it is always `whole`.
Lane lane_of(const Provider& request, const Policy& policy, int runtime_major);

// An estimate of the app's CPU time for one event of such a session.
Nanos cost_of_event(const std::vector<Provider>& session, bool stacks);

}  // namespace ep::config
