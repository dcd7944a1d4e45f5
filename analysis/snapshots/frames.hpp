// What a thread's stack says about the thread.
#pragma once

#include "analysis/snapshots/thread_stack.hpp"
#include "nettrace/method_map.hpp"

namespace ep::analysis {

struct NamedFrame {
  uint64_t address = 0;
  nettrace::MethodPtr method;  // null for a stub, and for code that has no name

  std::string_view name() const { return method ? method->full_name() : std::string_view(); }
  // The name, shortened if it is very long, or else the address.
  std::string text() const;
};

// Innermost first.
using NamedFrames = std::vector<NamedFrame>;
NamedFrames name_frames(nettrace::Stack stack, Timestamp time, const nettrace::MethodMap& names);

// One thread of a snapshot.
struct SeenThread {
  uint64_t id = 0;
  ThreadStack facts;
  NamedFrames frames;
};
// For a ThreadStack event.
SeenThread read_thread(const nettrace::Event& event, const nettrace::MethodMap& names);

// The innermost frame that is not the framework's, or null.
const NamedFrame* own_frame(const NamedFrames& frames);
// The innermost frame that is not a part of the wait itself, or null.
const NamedFrame* waiting_frame(const NamedFrames& frames);

// What is known of a thread apart from its stack.
struct ThreadSigns {
  int runtime_major = 0;
  bool is_parked = false;      // it stood still, and is known not to be in a loop
  bool has_open_wait = false;  // the runtime has announced a wait for a lock, and not its end
};
ThreadState state_of(const NamedFrames& frames, const ThreadSigns& signs);

}  // namespace ep::analysis
