#pragma once

#include "analysis/snapshots/frames.hpp"

namespace ep::analysis {

// What a thread waits for.
enum class Awaited : uint8_t {
  nothing,  // it runs
  work,     // a queue, standard input, a connection, another thread's end or the app's shutdown
  lock,
  io,
  task,
  semaphore,
  sleep,
  event,
  native_call,
};
std::string_view awaited_name(Awaited awaited);

Awaited awaited_by(const NamedFrames& frames, ThreadState state);

// Whether this is the finalizer thread, inside some object's finalizer.
bool runs_finalizer(const NamedFrames& frames);

}  // namespace ep::analysis
