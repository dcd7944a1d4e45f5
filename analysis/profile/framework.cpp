#include "analysis/profile/framework.hpp"

#include <algorithm>

namespace ep::analysis {

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

bool is_base_library(std::string_view name) {
  return starts_with_any(name, {"System.", "Interop+", "Interop.", "Internal."}) ||
         name.find("IL_STUB") != std::string_view::npos;
}

bool is_framework(std::string_view name) {
  // dynamicClass holds generated code, such as a compiled regular expression.
  return is_base_library(name) ||
         starts_with_any(name, {"Microsoft.", "dynamicClass.", "Newtonsoft.Json.", "Npgsql.",
                                "MySqlConnector.", "Dapper.", "StackExchange.Redis.", "MongoDB.", "Grpc.",
                                "Google.Protobuf.", "Serilog.", "NLog.", "Polly.", "OpenTelemetry."});
}

bool is_mechanism(std::string_view name) {
  return starts_with_any(name, {"System.Threading.", "System.Runtime.", "System.Diagnostics.Tracing.",
                                "Interop+", "Interop."}) ||
         name.find("IL_STUB") != std::string_view::npos;
}

}  // namespace ep::analysis
