// Pairs the start of each compilation with the load of its method.
#pragma once

#include <algorithm>
#include <map>
#include <variant>

#include "analysis/events/runtime_events.hpp"

namespace ep::analysis {

// `Origin` is the caller's own note of where a start came from.
template <typename Origin = std::monostate>
class CompilationTracker {
 public:
  struct Started {
    JitStart jit;
    Timestamp time = 0;
    Origin origin{};
  };

  // A compilation that fails never ends, so old ones are dropped.
  void start(const nettrace::Event& event, Origin origin = {}) {
    if (by_thread_.size() >= max_threads) by_thread_.clear();
    const JitStart jit = decode_jit_start(event);
    std::vector<Started>& nested = by_thread_[event.thread];
    std::erase_if(nested, [&](const Started& failed) { return failed.jit.method == jit.method; });
    if (nested.size() >= max_nesting) nested.erase(nested.begin());
    nested.push_back({jit, event.time, origin});
  }

  // The compilation that a method's load ends. A precompiled method has none.
  std::optional<Started> finish(uint64_t thread, const MethodLoad& load) {
    const auto entry = by_thread_.find(thread);
    if (entry == by_thread_.end()) return std::nullopt;
    std::vector<Started>& nested = entry->second;
    const auto found =
        std::ranges::find(nested, load.method, [](const Started& one) { return one.jit.method; });
    if (found == nested.end()) return std::nullopt;
    const Started started = *found;
    nested.erase(found, nested.end());
    if (nested.empty()) by_thread_.erase(entry);
    return started;
  }

  // Null if the thread is not compiling.
  const Started* innermost(uint64_t thread) const {
    const auto entry = by_thread_.find(thread);
    return entry == by_thread_.end() || entry->second.empty() ? nullptr : &entry->second.back();
  }

  // Drops the compilations whose origin meets `condition`. Call it after a loss, which may include their
  // ends.
  template <typename Condition>
  void forget_if(const Condition& condition) {
    for (auto& [thread, nested] : by_thread_)
      std::erase_if(nested, [&](const Started& one) { return condition(one.origin); });
  }

 private:
  static constexpr size_t max_threads = 1024;
  static constexpr size_t max_nesting = 32;

  // Innermost last: a static constructor that runs during one compilation starts others.
  std::map<uint64_t, std::vector<Started>> by_thread_;
};

}  // namespace ep::analysis
