// The runtime raises its exception event again at each `throw;`, and at each await that the exception passes.
#pragma once

#include "analysis/events/runtime_events.hpp"
#include "nettrace/method_map.hpp"

namespace ep::analysis {

// Whether the throw with this stack is that of ExceptionDispatchInfo, which an await uses.
bool throws_captured_exception(nettrace::Stack stack, Timestamp time, nettrace::FrameNamer& namer);

// An exception that was put into a task without being thrown, as a socket's errors are, has no first throw.
// It must still be counted, so an event is a rethrow only after an earlier throw of the same type and
// message.
class RethrowDetector {
 public:
  // Equal for exceptions of the same type and message.
  static size_t hash_of(const ExceptionThrown& thrown) {
    const std::hash<std::string_view> hash;
    return hash(as_text(thrown.type)) * 31 + hash(as_text(thrown.message));
  }

  // Takes each exception of a process in time order. `throws_again` is whether the event is marked as
  // rethrown, or throws_captured_exception() holds.
  bool is_rethrow(size_t hash, bool throws_again) {
    if (first_throws_.empty()) first_throws_.resize(remembered);
    size_t& slot = first_throws_[hash % remembered];
    if (throws_again) return slot == hash;
    slot = hash;
    return false;
  }

 private:
  static constexpr size_t remembered = 4096;

  std::vector<size_t> first_throws_;  // the hashes of recent ones
};

}  // namespace ep::analysis
