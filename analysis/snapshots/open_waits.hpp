#pragma once

#include <optional>
#include <unordered_map>

#include "nettrace/event.hpp"

namespace ep::analysis {

// The waits for locks that have begun and not ended, from one session's contention events. Each thread's
// events must come in order, but those of different threads need not.
class OpenWaits {
 public:
  struct Wait {
    Timestamp since = 0;
    uint64_t lock = 0;   // 0 before .NET 8
    uint64_t owner = 0;  // as the runtime gives it: see owners_are_managed_ids(). 0 if it is not known
  };

  static bool learns_from(nettrace::Kind kind);
  void observe(const nettrace::Event& event);
  // Call this after any loss, because a lost event may have ended a wait.
  void forget();
  std::optional<Wait> of(uint64_t thread) const;
  bool empty() const { return waits_.empty(); }

 private:
  struct Owner {
    Timestamp as_of = 0;
    uint64_t thread = 0;
  };

  void note_owner(uint64_t lock, Owner owner);

  std::unordered_map<uint64_t, Wait> waits_;    // by thread
  std::unordered_map<uint64_t, Owner> owners_;  // by lock
};

}  // namespace ep::analysis
