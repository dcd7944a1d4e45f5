// Tells when a stack has lost its outermost frames. Nothing in the event says so; only its depth does.
#pragma once

#include "nettrace/event.hpp"
#include "nettrace/limits.hpp"

namespace ep::analysis {

// Every output puts this at the root of such a stack.
constexpr std::string_view cut_stack_frame = "(outer frames cut)";

constexpr size_t runtime_frame_limit = 100;
constexpr size_t kernel_frame_limit = 127;  // the default of perf_event_max_stack

inline bool is_cut(nettrace::Stack stack) {
  const size_t depth = stack.size();
  return depth == runtime_frame_limit || depth == kernel_frame_limit || depth == nettrace::max_stack_frames;
}

}  // namespace ep::analysis
