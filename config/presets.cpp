#include "config/presets.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/log_rules.hpp"
#include "config/providers.hpp"
#include "config/request_specs.hpp"

namespace ep::config {
namespace {

constexpr uint64_t task_keyword = 0x2;
constexpr uint64_t task_activity_keywords = 0x40080;    // ids flow with tasks, and each change is an event
constexpr uint64_t diagnostic_source_keywords = 0x802;  // events, without the built-in specs
constexpr uint64_t meter_values_keyword = 0x2;
constexpr uint64_t thread_transfer_keyword = 0x10;

// The spec must not change a request's sampled flag, and no one suffix works on every version. From .NET 10,
// -Propagate clears the flag. Before .NET 9, -ParentRatioSampler gives no events.
const char* activity_spec(int runtime_major) {
  return runtime_major >= 10 ? "[AS]*/-ParentRatioSampler(0.0):-SpanId;ParentSpanId\n"
                             : "[AS]*/-Propagate:-SpanId;ParentSpanId\n";
}

// These specs give each request's route, which becomes its name.
constexpr const char* route_specs =
    "Microsoft.AspNetCore/Microsoft.AspNetCore.Routing.EndpointMatched:-"
    "Request.Method;Request.Path;RV=Request.RouteValues.*Enumerate\n"
    "Microsoft.AspNetCore/"
    "Microsoft.AspNetCore.Mvc.BeforeAction:-T=ActionDescriptor.AttributeRouteInfo.Template";

Provider only_events(const char* name, uint64_t keywords, Level level, std::vector<uint32_t> ids) {
  return {name, keywords, level, {}, {EventFilter::Mode::include, std::move(ids)}};
}

Provider runtime_events(uint64_t keywords, Level level, std::vector<uint32_t> ids) {
  return only_events(provider_name::runtime, keywords, level, std::move(ids));
}

std::string in_seconds(Nanos interval) {
  return fmt::format("{}", static_cast<double>(interval) / second);
}

Requests preset_requests(Preset preset, Nanos interval, int runtime_major) {
  constexpr Level informational = Level::informational;
  constexpr Level verbose = Level::verbose;
  Requests requests;
  const auto add = [&](Provider provider) { requests.providers.push_back(std::move(provider)); };
  const auto warn = [&](const char* warning) { requests.warnings.emplace_back(warning); };

  switch (preset) {
    case Preset::gc:
      // Start, end, heap sizes, suspension and trigger; and the heap histories, which PerfView's GC view
      // needs.
      add(runtime_events(keyword::gc, informational, {1, 2, 3, 4, 7, 8, 9, 35, 204, 205}));
      break;
    case Preset::allocations:
      // Allocation ticks. The newer AllocationSampling keyword would switch them off for every other session.
      add(runtime_events(keyword::gc, verbose, {10}));
      break;
    case Preset::contention:
      add(runtime_events(keyword::contention, informational, {81, 91}));
      break;
    case Preset::waits:
      if (runtime_major >= 9) {
        add(runtime_events(keyword::wait_handle, verbose, {301, 302}));
        break;
      }
      add(only_events(provider_name::tasks, task_keyword, verbose, {10, 11}));
      warn(
          "before .NET 9 the preset waits sees only waits for tasks, and costs an event for each await; "
          "`cpu: {mode: wall}` shows the other waits");
      break;
    case Preset::exceptions:
      // At this level the runtime leaves out the catch and finally events.
      add(runtime_events(keyword::exception, Level::error, {80}));
      break;
    case Preset::thread_pool: {
      // Event 57 is left out, because it comes each time a worker goes idle.
      std::vector<uint32_t> ids{50, 51, 54, 55, 59};
      // Every new thread writes event 85, and a thread that has written leaks memory when it ends. Before
      // .NET 10 the runtime cannot leave it out, and from .NET 11 it names the holders of locks.
      if (runtime_major != 10) ids.push_back(85);
      add(runtime_events(keyword::threading, informational, std::move(ids)));
      break;
    }
    case Preset::jit:
      add(runtime_events(keyword::jit | keyword::tiering, verbose, {143, 145, 280, 281, 282, 283, 284}));
      break;
    case Preset::startup:
      // Methods, modules and assemblies, precompiled entry points, the runtime's version, and assembly
      // binding.
      add(runtime_events(keyword::binder | keyword::loader | keyword::jit | keyword::ready_to_run, verbose,
                         {143, 145, 151, 152, 154, 159, 160, 187, 290, 291, 292, 296}));
      // Host start, request start and stop, server ready.
      add(only_events(provider_name::hosting, 0, informational, {1, 3, 4, 6}));
      if (runtime_major < 5)
        warn("the preset startup has no assembly load times on .NET Core 3.1; use .NET 6");
      break;
    case Preset::counters:
      // Counter events have no keywords and no fixed ids.
      add({provider_name::runtime_counters,
           0,
           informational,
           {{argument_name::counter_interval, in_seconds(interval)}}});
      break;
    case Preset::activities:
      if (runtime_major < 5) {
        warn("the preset activities collects nothing on .NET Core 3.1; use .NET 6 or later");
        break;
      }
      add(only_events(provider_name::tasks, task_activity_keywords, informational, {25}));
      add({provider_name::diagnostic_source,
           diagnostic_source_keywords,
           informational,
           {{argument_name::specs, std::string(activity_spec(runtime_major)) + route_specs}}});
      break;
    case Preset::origins:
      // Collections that are asked for, and new threads, assemblies and timers. Each has its caller's stack.
      add(runtime_events(keyword::gc | keyword::loader | keyword::threading, informational, {35, 70, 154}));
      add(only_events(provider_name::framework, thread_transfer_keyword, informational, {150}));
      break;
    case Preset::requests:
      if (runtime_major < 5) {
        warn("the preset requests collects nothing on .NET Core 3.1; use .NET 6 or later");
        break;
      }
      add({provider_name::diagnostic_source,
           diagnostic_source_keywords,
           informational,
           {{argument_name::specs, request_specs()}}});
      break;
    case Preset::http:
      // Request start and stop, and unhandled exceptions.
      add(only_events(provider_name::hosting, 0, informational, {3, 4, 5}));
      if (runtime_major < 5) {
        warn("the preset http has no outgoing requests on .NET Core 3.1; use .NET 6 or later");
        break;
      }
      // Request start, stop and failure, connections opened and closed, and time in the queue.
      add(only_events(provider_name::http_client, 0, informational, {1, 2, 3, 4, 5, 6}));
      break;
  }
  return requests;
}

}  // namespace

Requests implied_requests(const Policy& policy, int runtime_major) {
  Requests all;
  for (const Preset preset : policy.presets) {
    const Requests more = preset_requests(preset, policy.interval, runtime_major);
    all.providers.insert(all.providers.end(), more.providers.begin(), more.providers.end());
    all.warnings.insert(all.warnings.end(), more.warnings.begin(), more.warnings.end());
  }
  if (!policy.logs.empty()) all.providers.push_back(log_request(policy.logs));
  if (!policy.meters.empty() && runtime_major < 6) {
    all.warnings.emplace_back("meters need .NET 6 or later; the preset counters works on every version");
  } else if (!policy.meters.empty()) {
    all.providers.push_back({provider_name::metrics,
                             meter_values_keyword,
                             Level::informational,
                             {{argument_name::meters, join(policy.meters, ",")},
                              {argument_name::meter_interval, in_seconds(policy.interval)}}});
  }
  return all;
}

std::optional<Preset> preset_behind(const Provider& request, const Policy& policy, int runtime_major) {
  for (const Preset preset : policy.presets) {
    if (std::ranges::count(preset_requests(preset, policy.interval, runtime_major).providers, request) > 0)
      return preset;
  }
  return std::nullopt;
}

bool has_preset(const Policy& policy, Preset preset) {
  return std::ranges::find(policy.presets, preset) != policy.presets.end();
}

}  // namespace ep::config
