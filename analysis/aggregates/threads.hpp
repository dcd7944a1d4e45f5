#pragma once

#include "analysis/aggregates/call_tree.hpp"
#include "analysis/events/windows.hpp"
#include "analysis/traces/trace_files.hpp"

namespace ep::report {

enum class Role : uint8_t { unknown, main, pool, gc, finalizer, tiered_jit, helper };

struct Thread {
  struct Wait {
    Timestamp start = 0;
    StackId stack = 0;
    uint64_t holder = 0;
    nettrace::Kind began_by = nettrace::Kind::other;
    const analysis::TraceFile* file = nullptr;
    uint64_t lock_id = 0;
    analysis::Weight weight = {};
  };

  uint64_t id = 0;
  std::string name;
  Role role = Role::unknown;
  NameId entry = Names::none;
  bool has_new_id = false;  // no earlier thread had its managed id

  TimeUse time;
  Nanos sampled_wait = 0;
  bool has_ended_a_wait = false;
  Series cpu_series;

  // What it is doing now. One collector sets each of these, and others read it.
  std::optional<Wait> lock;
  std::optional<Wait> wait;
  const analysis::TraceFile* collecting = nullptr;  // the file in which its collection began
  bool forced_collection = false;                   // whether it asked for the latest one that it began
  uint64_t latest_lock = 0;                         // that it was seen to hold
  std::optional<Timestamp> suspending_since;        // for a reason other than a collection
  Timestamp last_throw = 0;
  Timestamp last_sample = 0;
  StackId last_sampled_wait = 0;  // 0 if it ran at its last wall-time sample
};

// The threads of a process, by OS id.
class Threads {
 public:
  Threads(Timestamp start, Timestamp end) : empty_series_(start, end) {}

  Thread& operator[](uint64_t id) {
    Thread*& recent = recent_[id % recent_.size()];
    if (recent == nullptr || recent->id != id) recent = &find_or_add(id);
    return *recent;
  }
  std::unordered_map<uint64_t, Thread>& all() { return threads_; }
  // Of all the threads past the limit together.
  const TimeUse& untracked_time() const { return untracked_.time; }

 private:
  Thread& find_or_add(uint64_t id);

  Series empty_series_;
  std::unordered_map<uint64_t, Thread> threads_;
  std::array<Thread*, 1024> recent_{};  // a cache, as every event needs its thread
  Thread untracked_;                    // for any that are past the limit
};

}  // namespace ep::report
