#include "analysis/snapshots/open_waits.hpp"

#include <unordered_set>

#include "analysis/events/runtime_events.hpp"

namespace ep::analysis {
namespace {

constexpr size_t max_open_waits = 4096;
constexpr size_t max_known_locks = 2 * max_open_waits;

}  // namespace

bool OpenWaits::learns_from(nettrace::Kind kind) {
  return kind == nettrace::Kind::contention_start || kind == nettrace::Kind::contention_stop;
}

void OpenWaits::observe(const nettrace::Event& event) {
  if (!learns_from(event.type->kind)) return;
  // A thread whose wait ends has taken the lock or has given up, so the lock's owner is no longer known.
  if (const auto ended = waits_.extract(event.thread)) note_owner(ended.mapped().lock, {event.time, 0});
  if (event.type->kind == nettrace::Kind::contention_stop) return;
  const ContentionStart start = decode_contention_start(event);
  if (waits_.size() < max_open_waits) waits_[event.thread] = {event.time, start.lock, 0};
  note_owner(start.lock, {event.time, start.owner});
}

// An event names the owner as it was at that moment, so the latest event about a lock holds for all its
// waiters.
void OpenWaits::note_owner(uint64_t lock, Owner owner) {
  if (lock == 0) return;
  if (owners_.size() >= max_known_locks) {
    std::unordered_set<uint64_t> awaited;
    for (const auto& [thread, wait] : waits_) awaited.insert(wait.lock);
    std::erase_if(owners_, [&](const auto& entry) { return !awaited.contains(entry.first); });
  }
  Owner& known = owners_[lock];
  if (owner.as_of >= known.as_of) known = owner;
}

void OpenWaits::forget() {
  waits_.clear();
  owners_.clear();
}

std::optional<OpenWaits::Wait> OpenWaits::of(uint64_t thread) const {
  const auto open = waits_.find(thread);
  if (open == waits_.end()) return std::nullopt;
  const auto owner = owners_.find(open->second.lock);
  return Wait{open->second.since, open->second.lock, owner == owners_.end() ? 0 : owner->second.thread};
}

}  // namespace ep::analysis
