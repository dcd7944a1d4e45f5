#pragma once

#include <algorithm>
#include <unordered_map>

#include "analysis/aggregates/names.hpp"
#include "base/time.hpp"

namespace ep::report {

// Who holds each lock that has waiters. An event gives the owner only as of the start of its wait, so the
// owner is brought up to date by each later start and end of a wait for the same lock.
class LockOwners {
 public:
  struct Lock {
    uint64_t owner = 0;
    NameId site = Names::none;  // of its latest waiter
    uint32_t waiters = 0;
    Timestamp changed = 0;
  };

  // Both return the time since the lock's last change, if it had waiters in that time.
  Nanos begin_wait(uint64_t lock_id, uint64_t owner, NameId site, Timestamp time) {
    if (lock_id == 0 || (locks_.size() >= max_locks && !locks_.contains(lock_id))) return 0;
    Lock& lock = locks_[lock_id];
    const Nanos contended = lock.waiters == 0 ? 0 : std::max<Nanos>(time - lock.changed, 0);
    lock = {owner != 0 ? owner : lock.owner, site, lock.waiters + 1, time};
    return contended;
  }

  Nanos end_wait(uint64_t lock_id, uint64_t waiter, Timestamp time) {
    const auto entry = locks_.find(lock_id);
    if (entry == locks_.end()) return 0;
    Lock& lock = entry->second;
    const Nanos contended = std::max<Nanos>(time - lock.changed, 0);
    lock = {waiter, lock.site, lock.waiters - 1, time};
    if (lock.waiters == 0) locks_.erase(entry);
    return contended;
  }

  // Null unless a thread waits for it.
  const Lock* find(uint64_t lock_id) const {
    const auto entry = locks_.find(lock_id);
    return entry == locks_.end() ? nullptr : &entry->second;
  }

 private:
  static constexpr size_t max_locks = 20'000;

  std::unordered_map<uint64_t, Lock> locks_;
};

}  // namespace ep::report
