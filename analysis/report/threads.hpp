#pragma once

#include "analysis/report/call_tree.hpp"
#include "analysis/report/ranking.hpp"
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
  };
  struct Compiling {
    uint64_t method = 0;
    Timestamp start = 0;
    uint32_t il_bytes = 0;
    const analysis::TraceFile* file = nullptr;
  };

  uint64_t id = 0;
  std::string name;
  Role role = Role::unknown;
  NameId entry = Names::none;

  TimeUse time;
  Nanos sampled_wait = 0;
  bool has_ended_a_wait = false;
  Series cpu_series;

  // What it is in the middle of.
  std::optional<Wait> lock;
  std::optional<Wait> wait;
  std::vector<Compiling> compiling;
  const analysis::TraceFile* collecting = nullptr;  // the file in which it began
  std::optional<Timestamp> suspending_since;        // not for a collection
  Timestamp last_sample = 0;
};

// What each thread did, and from that the thread groups and the timeline.
class Threads {
 public:
  Threads(const Names& names, Timestamp start, Timestamp end);

  Thread& operator[](uint64_t id) {
    Thread*& recent = recent_[id % recent_.size()];
    if (recent == nullptr || recent->id != id) recent = &find_or_add(id);
    return *recent;
  }
  std::unordered_map<uint64_t, Thread>& all() { return threads_; }

  void record(Use use, const Moment& moment, std::string_view label);
  // "thread 27 (Pool workers)"
  std::string describe(uint64_t id, const ProcessReport& process) const;
  void finish(ProcessReport& process);

 private:
  Thread& find_or_add(uint64_t id);
  std::string group_of(const Thread& thread, const ProcessReport& process) const;
  static bool has_own_name(const Thread& thread, const ProcessReport& process);

  const Names& names_;
  Series empty_series_;
  std::unordered_map<uint64_t, Thread> threads_;
  std::array<Thread*, 1024> recent_{};  // a cache, as every event needs its thread
  Thread untracked_;                    // for any that are past the limit
  std::vector<Longest<Span>> spans_;
  uint64_t span_count_ = 0;
};

}  // namespace ep::report
