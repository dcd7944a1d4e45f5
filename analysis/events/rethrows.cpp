#include "analysis/events/rethrows.hpp"

#include <algorithm>

namespace ep::analysis {

bool throws_captured_exception(nettrace::Stack stack, Timestamp time, nettrace::FrameNamer& namer) {
  constexpr size_t most_runtime_frames = 6;  // from .NET 9, the runtime's own dispatch is managed code
  for (const uint64_t address : stack.first(std::min(stack.size(), most_runtime_frames))) {
    const nettrace::MethodPtr& method = namer.frame(address, time).found.method;
    if (!method || method->is_native() || method->type().starts_with("System.Runtime.EH")) continue;
    return method->type() == "System.Runtime.ExceptionServices.ExceptionDispatchInfo";
  }
  return false;
}

}  // namespace ep::analysis
