// What the name of a frame tells.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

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
  task_wait,
  jit,
};

// Whether a managed method belongs to .NET or to a well-known library, and so not to the app.
bool is_framework(std::string_view name);

// Whether this frame only implements a wait, a throw or the raising of an event. Such a frame does not show
// which code caused it.
bool is_mechanism(std::string_view name);

bool only_starts_threads(std::string_view name);

Callee managed_callee(std::string_view name);
// `name` is a symbol, or the file of a library that has none.
Callee native_callee(std::string_view name);

// The method that a lambda or a state machine is written in: "Shop.Jobs+<Start>d__3.MoveNext" gives
// "Shop.Jobs.Start". A local function follows its method, as in "Shop.Jobs.Start.Retry".
std::string as_in_source(const std::string& method);

}  // namespace ep::report
