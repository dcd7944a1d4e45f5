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

}  // namespace ep::daemon
