#include "analysis/findings/crash_stack.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/aggregates/frames.hpp"
#include "analysis/aggregates/names.hpp"

namespace ep::report {
namespace {

bool is_native_crash_frame(const std::string& frame) {
  return frame.find('!') < frame.find('(');
}

// "Shop.Box`1[[System.Int32, System.Private.CoreLib]].Add(Int32)" gives "Shop.Box`1.Add".
std::string without_arguments(std::string_view frame) {
  std::string name;
  int depth = 0;
  for (const char letter : frame.substr(0, frame.find('('))) {
    if (letter == '[') ++depth;
    if (depth == 0) name += letter;
    if (letter == ']' && depth > 0) --depth;
  }
  return Names::bounded(name);
}

// The frame of the box that resumes an async method names the method's state machine. Empty for other frames.
std::string state_machine_in(const std::string& frame) {
  const size_t start = frame.find("],[", frame.find("AsyncStateMachineBox"));
  if (start == std::string::npos) return "";
  return Names::bounded(frame.substr(start + 3, frame.find_first_of(",[", start + 3) - start - 3));
}

std::string describe_native_frame(const std::string& frame) {
  const size_t mark = frame.find('!');
  const std::string library = frame.substr(0, mark);
  return Names::bounded(mark + 1 == frame.size() ? library
                                                 : fmt::format("{} in {}", frame.substr(mark + 1), library));
}

}  // namespace

CrashStack read_crash_stack(const std::vector<std::string>& frames, const analysis::OwnCode& own_code) {
  constexpr size_t max_shown = 16;
  CrashStack stack;
  const auto managed = std::ranges::find_if_not(frames, is_native_crash_frame);
  if (managed != frames.begin() && managed != frames.end() && !(managed - 1)->starts_with("libcoreclr")) {
    stack.native_code = describe_native_frame(*(managed - 1));
    stack.frames.push_back(stack.native_code);
  }
  for (auto frame = managed; frame != frames.end(); ++frame) {
    if (is_native_crash_frame(*frame)) continue;
    const std::string name = without_arguments(*frame);
    if (stack.frames.size() < max_shown) stack.frames.push_back(name);
    if (!stack.method.empty()) {
      if (stack.caller.empty() && own_code.has(name) && as_in_source(name) != stack.method)
        stack.caller = as_in_source(name);
      continue;
    }
    if (name.starts_with("0x")) {
      stack.has_unnamed_callee = true;
      continue;
    }
    stack.calls_fail_fast = stack.calls_fail_fast || name.find(".FailFast") != std::string::npos;
    stack.is_rethrow = stack.is_rethrow || name.find("ExceptionDispatchInfo.Throw") != std::string::npos;
    const std::string own = own_code.has(name) ? name : state_machine_in(*frame);
    if (own_code.has(own)) stack.method = as_in_source(own);
  }
  return stack;
}

}  // namespace ep::report
