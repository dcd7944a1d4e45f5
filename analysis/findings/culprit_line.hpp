#pragma once

#include "analysis/findings/finding.hpp"

namespace ep::report {

// The line of the innermost frame that is written in `method`, which may have either spelling.
inline analysis::SourceLine line_in(const CallStack& stack, const std::string& method) {
  if (stack.lines.empty() || method.empty()) return {};
  const std::string wanted = as_in_source(method);
  for (size_t frame = 0; frame < stack.frames.size(); ++frame) {
    if (as_in_source(stack.frames[frame]) == wanted) return stack.line_at(frame);
  }
  return {};
}

}  // namespace ep::report
