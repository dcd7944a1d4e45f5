// The runtime raises its exception event again at each `throw;`, and at each await that the exception passes.
#pragma once

#include "analysis/events/runtime_events.hpp"
#include "nettrace/method_map.hpp"

namespace ep::analysis {

// Whether the throw with this stack is that of ExceptionDispatchInfo, which an await uses.
bool throws_captured_exception(nettrace::Stack stack, Timestamp time, nettrace::FrameNamer& namer);

// An exception that was put into a task without being thrown, as a socket's errors are, has no first throw.
// So that it is still counted, a rethrow needs an earlier throw of the same type and message.
class RethrowDetector {
 public:
  // Takes each exception of a process in time order. `captured` is from throws_captured_exception().
  bool is_rethrow(const ExceptionThrown& thrown, bool captured);

 private:
  std::vector<size_t> first_throws_;  // the hashes of recent ones
};

}  // namespace ep::analysis
