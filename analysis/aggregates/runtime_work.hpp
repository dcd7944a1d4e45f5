// What the runtime's own native code was doing. It ships without symbols, so its frames do not say.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ep::report {

enum class RuntimeWork : uint8_t { gc, jit, exceptions, locks, tracing, other };
constexpr auto runtime_work_names = std::to_array<std::string_view>(
    {"GC", "JIT", "exceptions", "locks", "tracing", "type loading, allocation and other helpers"});

bool is_runtime_library(std::string_view file);

// Each gives `other` where it cannot tell.
RuntimeWork work_of_thread(std::string_view thread_name);
// For the managed method that has called the runtime.
RuntimeWork work_asked_by(std::string_view method);
// For a native symbol, or the file of a library that has none.
RuntimeWork work_of_native_frame(std::string_view name);

}  // namespace ep::report
