// What the name of a frame tells.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "analysis/names/framework.hpp"
#include "analysis/names/spelling.hpp"

namespace ep::report {

// The part of the framework or the runtime that an app's method has called.
enum class Callee : uint8_t {
  none,
  regex,
  allocator,
  large_allocator,  // only allocation events tell it apart
  native_allocator,
  gc_collect,
  timer,
  timeout,  // a long delay or deadline, which has a timer; only the preset origins tells it
  assembly_loader,
  thread_start,
  descriptor,  // opens or uses a file, a socket or a pipe
  task_wait,
  jit,
};

using analysis::as_in_source;
using analysis::is_mechanism;
using analysis::type_display;

bool only_starts_threads(std::string_view name);

Callee managed_callee(std::string_view name);
// `name` is a symbol, or the file of a library that has none.
Callee native_callee(std::string_view name);

}  // namespace ep::report
