#include "analysis/snapshots/thread_stack.hpp"

#include <algorithm>
#include <array>

#include "nettrace/block.hpp"

namespace ep::analysis {
namespace {

constexpr std::array<std::string_view, 4> thread_state_names{"running", "waiting", "blocked", "idle"};

}  // namespace

std::string_view thread_state_name(ThreadState state) {
  return thread_state_names[static_cast<size_t>(state)];
}

nettrace::EncodedEvent encode(const ThreadStack& thread) {
  static const nettrace::TypePtr type = nettrace::make_event_type(
      {.provider = nettrace::own_provider,
       .id = thread_stack_id,
       .name = "ThreadStack",
       .version = 1,
       .layout =
           "u32 Threads, text Name, text State, bool StoodStill, u64 Lock, u64 LockOwner, u64 StillForNs"});
  nettrace::EncodedEvent event{type, {}};
  put<uint32_t>(event.payload, thread.threads);
  put_text16z(event.payload, thread.name);
  put_text16z(event.payload, thread_state_name(thread.state));
  put<uint32_t>(event.payload, thread.stood_still ? 1 : 0);
  put<uint64_t>(event.payload, thread.lock);
  put<uint64_t>(event.payload, thread.lock_owner);
  put<uint64_t>(event.payload, static_cast<uint64_t>(thread.still_for));
  return event;
}

bool is_thread_stack(const nettrace::EventType& type) {
  return type.id == thread_stack_id && type.provider == nettrace::own_provider;
}

ThreadStack decode_thread_stack(const nettrace::Event& event) {
  Cursor in(event.payload);
  ThreadStack thread;
  thread.threads = in.u32();
  thread.name = in.text16z();
  const std::string state = in.text16z();
  const auto* known = std::ranges::find(thread_state_names, state);
  if (known != thread_state_names.end())
    thread.state = static_cast<ThreadState>(known - thread_state_names.data());
  thread.stood_still = in.u32() != 0;
  thread.lock = in.u64();
  thread.lock_owner = in.u64();
  thread.still_for = static_cast<Nanos>(std::min<uint64_t>(in.u64(), nettrace::max_timestamp));
  return thread;
}

}  // namespace ep::analysis
