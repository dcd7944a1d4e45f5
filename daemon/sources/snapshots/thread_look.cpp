#include "daemon/sources/snapshots/thread_look.hpp"

#include <algorithm>

#include "analysis/events/runtime_events.hpp"
#include "nettrace/own_events.hpp"

namespace ep::daemon {

void ThreadLook::add(const nettrace::Block& block) {
  constexpr uint32_t rundown_thread = 159;  // laid out as ThreadCreated
  for (nettrace::RowReader rows(block); rows.next();) {
    const nettrace::Event& event = rows.row();
    if (event.type->id == rundown_thread && event.type->provider == nettrace::rundown_provider) {
      const analysis::ThreadCreated ids = analysis::decode_thread_created(event);
      if (os_ids.size() < max_snapshot_threads) os_ids[ids.managed_id] = ids.os_id;
    }
    if (event.type->kind != nettrace::Kind::sample) continue;
    ++samples;
    frames += static_cast<int64_t>(event.stack.size());
    if (threads.size() >= max_snapshot_threads && !threads.contains(event.thread)) {
      has_too_many_threads = true;
      continue;
    }
    Thread& thread = threads[event.thread];
    if (!std::ranges::equal(thread.stack, event.stack)) {
      thread.has_moved = thread.samples > 0;
      thread.stack.assign(event.stack.begin(), event.stack.end());
    }
    thread.in_managed_code = nettrace::decode_sample(event).managed;
    ticks = std::max(ticks, ++thread.samples);
    first = std::min(first, event.time);
    last = std::max(last, event.time);
  }
}

// Equal stacks in two looks do not show that a thread has not run in between, but its CPU time does.
void ThreadLook::compare_with(const ThreadLook& earlier,
                              const std::unordered_map<uint64_t, Nanos>& cpu_times) {
  for (auto& [id, thread] : threads) {
    if (const auto time = cpu_times.find(id); time != cpu_times.end()) thread.cpu_time = time->second;
    thread.here_since = thread.still_since = last;
    const auto known = earlier.threads.find(id);
    if (known == earlier.threads.end()) continue;
    const Thread& before = known->second;
    if (before.has_moved || thread.has_moved || before.stack != thread.stack) continue;
    thread.here_since = before.here_since;
    if (thread.cpu_time == before.cpu_time) thread.still_since = before.still_since;
  }
}

}  // namespace ep::daemon
