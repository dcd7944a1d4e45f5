#pragma once

#include <map>
#include <unordered_map>

#include "nettrace/block.hpp"

namespace ep::daemon {

constexpr size_t max_snapshot_threads = 10'000;

// What one short session of the runtime's sampler shows of each thread.
struct ThreadLook {
  struct Thread {
    std::vector<uint64_t> stack;  // the latest
    int samples = 0;
    bool has_moved = false;
    bool in_managed_code = false;  // by the runtime's mark, which only some versions set properly
    // compare_with() sets these.
    Nanos cpu_time = 0;         // 0 without /proc
    Timestamp here_since = 0;   // the first of the looks in a row that showed this stack
    Timestamp still_since = 0;  // the same, for those between which it also used no CPU time
  };

  void add(const nettrace::Block& block);
  void compare_with(const ThreadLook& earlier, const std::unordered_map<uint64_t, Nanos>& cpu_times);
  // The session may begin and end in the middle of a tick, and a thread's first sample has the wrong mark.
  // Three samples of one thread show that every thread has had two.
  bool is_whole() const { return ticks >= 3; }

  std::map<uint64_t, Thread> threads;
  std::map<uint64_t, uint64_t> os_ids;  // by managed id, if the session had a rundown of threads
  Timestamp first = never;
  Timestamp last = 0;
  int ticks = 0;
  int64_t samples = 0;
  int64_t frames = 0;  // in all samples
  bool has_too_many_threads = false;
};

}  // namespace ep::daemon
