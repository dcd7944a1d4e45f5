// What a policy's events can be turned into, and the metrics that eventpiped knows by name.
#pragma once

#include "config/names.hpp"

namespace ep::config {

struct BuiltinMetric {
  enum class Unit : uint8_t { count, seconds, bytes, ratio };
  std::string_view name;
  Unit unit;
  bool monotonic;  // a threshold tests its rate per second
  Preset preset;
  std::optional<Preset> other_preset = std::nullopt;
  bool meter_only = false;  // no EventCounter has it, only the meter System.Runtime
};

// Null for an app's own counter or instrument.
const BuiltinMetric* find_builtin_metric(std::string_view name);
std::vector<std::string_view> builtin_metric_names();

// Whether the policy collects the preset's main event, through the preset or through its own providers. This
// works for gc, allocations, contention, exceptions, thread-pool, jit and counters, and is false for the
// others.
bool collects(const Policy& policy, Preset preset);
bool collects(const Policy& policy, const BuiltinMetric& metric);
// Whether it has meters or EventCounters, whose names only the app knows.
bool collects_app_metrics(const Policy& policy);
bool collects_request_metric(const Policy& policy, std::string_view metric);
bool collects_provider(const Policy& policy, std::string_view glob);

bool yields_events(const Policy& policy);  // other than CPU samples
bool yields_metrics(const Policy& policy);
bool yields_profiles(const Policy& policy);

}  // namespace ep::config
