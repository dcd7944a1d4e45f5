// Providers as users name them: well-known names, the runtime's keywords, and dotnet-trace's syntax.
#pragma once

#include "config/config.hpp"

namespace ep::config {

namespace provider_name {
inline constexpr const char* runtime = "Microsoft-Windows-DotNETRuntime";
inline constexpr const char* runtime_private = "Microsoft-Windows-DotNETRuntimePrivate";
inline constexpr const char* sample_profiler = "Microsoft-DotNETCore-SampleProfiler";
inline constexpr const char* event_pipe = "Microsoft-DotNETCore-EventPipe";
inline constexpr const char* tasks = "System.Threading.Tasks.TplEventSource";
inline constexpr const char* framework = "System.Diagnostics.Eventing.FrameworkEventSource";
inline constexpr const char* diagnostic_source = "Microsoft-Diagnostics-DiagnosticSource";
inline constexpr const char* metrics = "System.Diagnostics.Metrics";
inline constexpr const char* logging = "Microsoft-Extensions-Logging";
inline constexpr const char* runtime_counters = "System.Runtime";
inline constexpr const char* hosting = "Microsoft.AspNetCore.Hosting";
inline constexpr const char* http_client = "System.Net.Http";
}  // namespace provider_name

namespace argument_name {
inline constexpr const char* counter_interval = "EventCounterIntervalSec";
inline constexpr const char* specs = "FilterAndPayloadSpecs";
inline constexpr const char* log_rules = "FilterSpecs";
inline constexpr const char* meters = "Metrics";
inline constexpr const char* meter_interval = "RefreshInterval";
}  // namespace argument_name

namespace keyword {
constexpr uint64_t gc = 0x1;
constexpr uint64_t binder = 0x4;
constexpr uint64_t loader = 0x8;
constexpr uint64_t jit = 0x10;
constexpr uint64_t contention = 0x4000;
constexpr uint64_t exception = 0x8000;
constexpr uint64_t threading = 0x10000;
constexpr uint64_t il_offsets = 0x20000;
constexpr uint64_t force_collection = 0x800000;
constexpr uint64_t tiering = 0x1000000000;
constexpr uint64_t ready_to_run = 0x2000000000;
constexpr uint64_t wait_handle = 0x40000000000;
constexpr uint64_t allocation_sampling = 0x80000000000;
constexpr uint64_t of_low_rate_events = gc | loader | jit | threading | il_offsets | tiering | ready_to_run;
// EventSource adds these to the keywords of each of its events.
constexpr uint64_t event_source_session = 0xF00000000000;
constexpr uint64_t all = ~uint64_t{0};
}  // namespace keyword

// Microsoft-Windows-DotNETRuntime and its siblings. Their keywords have no sensible default.
bool is_runtime_provider(std::string_view name);
// Whether the provider is an EventSource, whose events come from managed code.
bool is_event_source(std::string_view name);

// Names are case-sensitive in the runtime, so a well-known one gets its real spelling.
Result<std::string> parse_provider_name(std::string_view text);
// A name or a number.
Result<Level> parse_level(std::string_view text);
// The runtime's keyword names, joined by +, in any letter case.
Result<uint64_t> parse_keyword_names(std::string_view text);
// Refuses a numeric mask that holds the keyword that forces garbage collections.
Status check_keyword_mask(std::string_view provider, uint64_t keywords);
// Fails if the runtime would reject or ignore the provider as it is written.
Status check_provider(const Provider& provider);

// Name[:HexKeywords[:Level[:key=value;key=value]]], several joined by commas.
Result<std::vector<Provider>> parse_provider_list(std::string_view text);

// Level 0 means every level.
Level effective_level(Level level);
// The argument as a number, if it is one.
std::optional<double> numeric_argument(const Provider& provider, const std::string& name);

}  // namespace ep::config
