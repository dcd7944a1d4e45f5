// What the stack in a crash report tells.
#pragma once

#include <string>
#include <vector>

#include "analysis/names/own_code.hpp"

namespace ep::report {

struct CrashStack {
  std::vector<std::string> frames;  // innermost first, without parameters or the runtime's crash handler
  std::string method;               // the innermost of the app's own, as in the source; it may be empty
  std::string caller;               // the next of the app's own
  std::string native_code;          // that managed code had called: "abort in libc.so.6"
  bool has_unnamed_callee = false;  // a frame inside `method` has no name, and may be the app's too
  bool calls_fail_fast = false;
  bool is_rethrow = false;  // of an exception that was first thrown elsewhere
};

// `frames` are those of an Exit event.
CrashStack read_crash_stack(const std::vector<std::string>& frames, const analysis::OwnCode& own_code);

}  // namespace ep::report
