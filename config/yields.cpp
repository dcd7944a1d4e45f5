#include "config/yields.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/merge.hpp"
#include "config/plan.hpp"
#include "config/presets.hpp"
#include "config/providers.hpp"

namespace ep::config {
namespace {

using MetricUnit = BuiltinMetric::Unit;

constexpr auto builtin_metrics = std::to_array<BuiltinMetric>({
    {"dotnet.assembly.count", MetricUnit::count, false, Preset::counters},
    {"dotnet.exceptions", MetricUnit::count, true, Preset::exceptions, Preset::counters},
    {"dotnet.gc.collections", MetricUnit::count, true, Preset::counters},
    {"dotnet.gc.heap.total_allocated", MetricUnit::bytes, true, Preset::counters},
    {"dotnet.gc.last_collection.heap.fragmentation.size",
     MetricUnit::bytes,
     false,
     Preset::counters,
     {},
     true},
    {"dotnet.gc.last_collection.heap.size", MetricUnit::bytes, false, Preset::counters},
    {"dotnet.gc.last_collection.memory.committed_size", MetricUnit::bytes, false, Preset::counters},
    {"dotnet.gc.pause.duration", MetricUnit::seconds, false, Preset::gc},
    {"dotnet.gc.pause.time", MetricUnit::seconds, true, Preset::counters, Preset::gc},
    {"dotnet.gc.suspension.duration", MetricUnit::seconds, false, Preset::gc},
    {"dotnet.jit.compilation.time", MetricUnit::seconds, true, Preset::counters},
    {"dotnet.jit.compiled_il.size", MetricUnit::bytes, true, Preset::counters},
    {"dotnet.jit.compiled_methods", MetricUnit::count, true, Preset::counters},
    {"dotnet.jit.method.duration", MetricUnit::seconds, false, Preset::jit},
    {"dotnet.monitor.lock_contentions", MetricUnit::count, true, Preset::counters},
    {"dotnet.monitor.lock_wait.duration", MetricUnit::seconds, false, Preset::contention},
    {"dotnet.process.cpu.count", MetricUnit::count, false, Preset::counters, {}, true},
    {"dotnet.process.cpu.time", MetricUnit::seconds, true, Preset::counters, {}, true},
    {"dotnet.process.cpu.utilization", MetricUnit::ratio, false, Preset::counters},
    {"dotnet.process.memory.working_set", MetricUnit::bytes, false, Preset::counters},
    {"dotnet.thread_pool.queue.length", MetricUnit::count, false, Preset::counters},
    {"dotnet.thread_pool.starvations", MetricUnit::count, true, Preset::thread_pool},
    {"dotnet.thread_pool.thread.count", MetricUnit::count, false, Preset::counters},
    {"dotnet.thread_pool.work_item.count", MetricUnit::count, true, Preset::counters},
    {"dotnet.timer.count", MetricUnit::count, false, Preset::counters},
});

constexpr auto main_event_of_preset = std::to_array<std::pair<Preset, EventDescription>>({
    {Preset::gc, {provider_name::runtime, 9, keyword::gc, 4}},
    {Preset::allocations, {provider_name::runtime, 10, keyword::gc, 5}},
    {Preset::allocations, {provider_name::runtime, 303, keyword::allocation_sampling, 4}},
    {Preset::contention, {provider_name::runtime, 91, keyword::contention, 4}},
    {Preset::exceptions, {provider_name::runtime, 80, keyword::exception, 2}},
    {Preset::thread_pool, {provider_name::runtime, 55, keyword::threading, 4}},
    {Preset::jit, {provider_name::runtime, 145, keyword::jit, 5}},
});

template <typename Test>
bool any_request(const Policy& policy, Test test, int runtime_major = newest_runtime) {
  return std::ranges::any_of(policy.providers, test) ||
         std::ranges::any_of(implied_requests(policy, runtime_major).providers, test);
}

bool has_event_counters(const Provider& provider) {
  return provider.arguments.contains(argument_name::counter_interval);
}

bool has_runtime_event_counters(const Provider& provider) {
  return provider.name == provider_name::runtime_counters && has_event_counters(provider);
}

bool has_runtime_meter(const Provider& provider) {
  return provider.name == provider_name::metrics &&
         std::ranges::any_of(meters_of(provider), [](const std::string& meter) {
           return glob_match(meter, provider_name::runtime_counters);
         });
}

// The runtime's numbers come as EventCounters and, from .NET 9, from a meter of the same name.
bool has_runtime_counters(const Provider& provider) {
  return has_runtime_event_counters(provider) || has_runtime_meter(provider);
}

}  // namespace

const BuiltinMetric* find_builtin_metric(std::string_view name) {
  const auto* const found = std::ranges::find(builtin_metrics, name, &BuiltinMetric::name);
  return found == builtin_metrics.end() ? nullptr : found;
}

std::vector<std::string_view> builtin_metric_names() {
  std::vector<std::string_view> names(builtin_metrics.size());
  std::ranges::transform(builtin_metrics, names.begin(), &BuiltinMetric::name);
  return names;
}

bool collects(const Policy& policy, Preset preset) {
  if (preset == Preset::counters) return any_request(policy, has_runtime_counters);
  return any_request(policy, [&](const Provider& provider) {
    return std::ranges::any_of(main_event_of_preset, [&](const auto& telling) {
      return telling.first == preset && wants(provider, telling.second);
    });
  });
}

bool collects(const Policy& policy, const BuiltinMetric& metric) {
  if (metric.meter_only) return any_request(policy, has_runtime_meter);
  if (metric.name == "dotnet.process.cpu.utilization") return any_request(policy, has_runtime_event_counters);
  return collects(policy, metric.preset) || (metric.other_preset && collects(policy, *metric.other_preset));
}

bool collects_app_metrics(const Policy& policy) {
  return any_request(policy, [](const Provider& provider) {
    return provider.name == provider_name::metrics || has_event_counters(provider);
  });
}

bool collects_request_metric(const Policy& policy, std::string_view metric) {
  return has_preset(policy, Preset::requests) &&
         (metric == "http.server.request.duration" || metric == "http.client.request.duration" ||
          metric == "db.client.operation.duration");
}

bool collects_provider(const Policy& policy, std::string_view glob) {
  const auto matches = [&](const Provider& provider) {
    return provider.name == "*" || glob_match(glob, provider.name);
  };
  const bool has_own_events = has_preset(policy, Preset::requests) || !policy.logs.empty();
  if (has_own_events && glob_match(glob, "EventPiped")) return true;
  // The preset waits has another provider before .NET 9.
  return any_request(policy, matches) ||
         (has_preset(policy, Preset::waits) && any_request(policy, matches, 8));
}

bool yields_events(const Policy& policy) {
  return policy.snapshot || any_request(policy, [](const Provider& provider) {
           return provider.name != provider_name::sample_profiler;
         });
}

bool yields_metrics(const Policy& policy) {
  constexpr std::array measured{Preset::gc, Preset::contention, Preset::exceptions, Preset::thread_pool,
                                Preset::jit};
  return collects_app_metrics(policy) || has_preset(policy, Preset::requests) ||
         std::ranges::any_of(measured, [&](Preset preset) { return collects(policy, preset); });
}

bool yields_profiles(const Policy& policy) {
  constexpr std::array profiled{Preset::allocations, Preset::contention, Preset::exceptions};
  constexpr EventDescription sample{provider_name::sample_profiler, 0, 0, 4};
  return policy.cpu ||
         any_request(policy, [&](const Provider& provider) { return wants(provider, sample); }) ||
         (policy.stacks &&
          std::ranges::any_of(profiled, [&](Preset preset) { return collects(policy, preset); }));
}

}  // namespace ep::config
