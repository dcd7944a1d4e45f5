// The providers Universal.System and Universal.Events, in which `dotnet-trace collect-linux` describes
// processes, their code and their CPU samples.
#pragma once

#include "nettrace/own_events.hpp"

namespace ep::analysis {

// The name, if this event announces its process.
std::optional<std::string> universal_process_name(const nettrace::Event& event);
// For a symbol or a mapping: the same facts, as the event from which a MethodMap learns them.
std::optional<nettrace::EncodedEvent> universal_code_name(const nettrace::Event& event);
// For a CPU sample: the same sample, with its weight. `interval` is the time between samples.
std::optional<nettrace::EncodedEvent> universal_sample(const nettrace::Event& event, Nanos interval);

}  // namespace ep::analysis
