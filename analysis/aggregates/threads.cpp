#include "analysis/aggregates/threads.hpp"

namespace ep::report {

Thread& Threads::find_or_add(uint64_t id) {
  constexpr size_t max_tracked_threads = 20'000;
  if (const auto known = threads_.find(id); known != threads_.end()) return known->second;
  Thread& thread = threads_.size() < max_tracked_threads ? threads_[id] : untracked_;
  thread = {.id = id, .time = std::move(thread.time), .cpu_series = empty_series_};
  return thread;
}

}  // namespace ep::report
