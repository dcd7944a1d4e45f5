// The durations of requests and calls, under OpenTelemetry's names.
#pragma once

#include "analysis/metrics/metric.hpp"
#include "nettrace/event.hpp"

namespace ep::metrics {

// Whether events of this type give the metric of this name, or any if the name is empty.
bool gives_request_metric(const nettrace::EventType& type, std::string_view metric);
// For an event of such a type. A wait for a connection gives nothing.
std::optional<Observation> observe_request_event(const nettrace::Event& event);

}  // namespace ep::metrics
