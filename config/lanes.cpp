#include "config/lanes.hpp"

#include <algorithm>

#include "config/presets.hpp"
#include "config/providers.hpp"

namespace ep::config {
namespace {

Lane lane_of_preset(Preset preset, int runtime_major) {
  switch (preset) {
    case Preset::contention:
      return Lane::contention;
    case Preset::exceptions:
      return Lane::exceptions;
    case Preset::allocations:
      return Lane::allocations;
    case Preset::waits:
      return Lane::waits;
    // Before .NET 10 the runtime cannot leave out the event that comes each time a worker goes idle.
    case Preset::thread_pool:
      return runtime_major < 10 ? Lane::thread_pool : Lane::whole;
    case Preset::http:
    case Preset::origins:
    case Preset::requests:
      return Lane::other;
    // Collections, compilations and loads cost far more than their events, and counters give a storm's true
    // size. An activity cannot be followed across a pause.
    case Preset::gc:
    case Preset::jit:
    case Preset::startup:
    case Preset::counters:
    case Preset::activities:
      break;
  }
  return Lane::whole;
}

}  // namespace

Lane lane_of(const Provider& request, const Policy& policy, int runtime_major) {
  if (!policy.budget || request.name == provider_name::metrics ||
      request.arguments.contains(argument_name::counter_interval)) {
    return Lane::whole;
  }
  const std::optional<Preset> preset = preset_behind(request, policy, runtime_major);
  return preset ? lane_of_preset(*preset, runtime_major) : Lane::other;
}

Nanos cost_of_event(const std::vector<Provider>& session, bool stacks) {
  constexpr Nanos of_stack = 5500;
  Nanos cost = 500;
  for (const Provider& provider : session) {
    // These two turn objects into text for each event, which the daemon then takes apart.
    const bool formats =
        provider.name == provider_name::diagnostic_source || provider.name == provider_name::logging;
    if (is_event_source(provider.name)) cost = std::max<Nanos>(cost, formats ? 10'000 : 1000);
  }
  return stacks ? cost + of_stack : cost;
}

}  // namespace ep::config
