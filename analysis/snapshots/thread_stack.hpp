// A thread snapshot as it is stored: one ThreadStack event for each thread, all with the same time. The
// thread and the stack are the event's own. It is not a sample, so no profile counts it. Stored traces hold
// it, so a new field goes at the end, with a higher event version.
#pragma once

#include "nettrace/own_events.hpp"

namespace ep::analysis {

constexpr uint32_t thread_stack_id = 30;

enum class ThreadState : uint8_t {
  running,
  waiting,  // for anything but a lock
  blocked,  // on a lock
  idle,     // waiting for work, in the framework's code
};
std::string_view thread_state_name(ThreadState state);

struct ThreadStack {
  uint32_t threads = 0;  // in the whole snapshot
  std::string name;
  ThreadState state = ThreadState::running;
  bool stood_still = false;  // it did not move since the look before this one
  // These two are 0 where they are not known.
  uint64_t lock = 0;
  uint64_t lock_owner = 0;  // an OS thread id, on every version of .NET
  Nanos still_for = 0;      // the time for which it is known not to have moved; from version 1
};

nettrace::EncodedEvent encode(const ThreadStack& thread);
bool is_thread_stack(const nettrace::EventType& type);
ThreadStack decode_thread_stack(const nettrace::Event& event);

}  // namespace ep::analysis
