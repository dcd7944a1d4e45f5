#include "analysis/names/framework.hpp"

#include <algorithm>

namespace ep::analysis {

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return name.starts_with(start); });
}

bool is_base_library(std::string_view name) {
  return starts_with_any(name, {"System.", "Interop+", "Interop.", "Internal."}) ||
         name.find("IL_STUB") != std::string_view::npos;
}

bool is_part_of_dotnet(std::string_view name) {
  // dynamicClass holds generated code, such as a compiled regular expression.
  return is_base_library(name) || starts_with_any(name, {"Microsoft.", "dynamicClass."});
}

bool is_framework(std::string_view name) {
  return is_part_of_dotnet(name) ||
         starts_with_any(name, {"Newtonsoft.Json.", "Npgsql.", "MySqlConnector.", "Dapper.",
                                "StackExchange.Redis.", "MongoDB.", "Grpc.", "Google.Protobuf.", "Serilog.",
                                "NLog.", "Polly.", "OpenTelemetry."});
}

bool is_mechanism(std::string_view name) {
  return starts_with_any(name, {"System.Threading.", "System.Runtime.", "System.Diagnostics.Tracing.",
                                "Interop+", "Interop."}) ||
         name.find("IL_STUB") != std::string_view::npos;
}

bool is_async_plumbing(std::string_view name) {
  constexpr std::string_view threading = "System.Threading.";
  if (starts_with_any(name,
                      {"System.Runtime.CompilerServices.Async", "System.Runtime.CompilerServices.Pooling",
                       "System.Runtime.CompilerServices.TaskAwaiter+"}))
    return true;
  if (!name.starts_with(threading)) return false;
  name.remove_prefix(threading.size());
  if (name.starts_with("Tasks.Task`1"))
    return name.ends_with(".TrySetResult") || name.ends_with(".InnerInvoke");
  return starts_with_any(
      name, {"ExecutionContext.Run", "Thread.StartCallback", "Thread+StartHelper",
             "ThreadPoolWorkQueue.Dispatch", "Tasks.AwaitTaskContinuation", "Tasks.Task.RunContinuations",
             "Tasks.Task.Finish", "Tasks.Task.TrySetResult", "Tasks.Task.Execute", "Tasks.Task.InnerInvoke",
             "Tasks.Task+<>c", "Tasks.Sources."});
}

}  // namespace ep::analysis
