// Each collector takes one family of events, in time order, and fills its sections of the report.
#pragma once

#include "analysis/metrics/pauses.hpp"
#include "analysis/profile/activity_tracker.hpp"
#include "analysis/report/threads.hpp"
#include "analysis/traces/coverage.hpp"
#include "analysis/traces/process_reader.hpp"

namespace ep::report {

// What the collectors of one process share.
struct Workspace {
  ProcessReport& report;
  analysis::ProcessReader& reader;
  analysis::Coverage& coverage;
  Names names;
  CallTree tree{names};
  Threads threads{names, report.start, report.end};

  Series new_series() const { return {report.start, report.end}; }
  // Of the event that the reader has just given.
  StackId stack_of(const nettrace::Event& event) { return stack_of(event, threads[event.thread]); }
  StackId stack_of(const nettrace::Event& event, Thread& thread);
  // What to divide by for a rate of events of this kind.
  Nanos time_covered(nettrace::Kind kind) const;
  std::vector<Tally> tallies(const std::map<NameId, int64_t>& amounts) const;
};

class GcCollector {
 public:
  explicit GcCollector(Workspace& work);

  void on_start(const nettrace::Event& event);
  void on_heap_stats(const nettrace::Event& event);
  void on_suspension(const nettrace::Event& event);
  void on_gap();
  void finish();

 private:
  void add_pause(const metrics::Pause& pause, uint64_t thread);

  Workspace& work_;
  GcSection& gc_;
  metrics::PauseTracker pauses_;
  std::map<NameId, int64_t> reasons_;
  std::string cause_;  // of the first collection in the current pause
  uint64_t collecting_thread_ = 0;
};

class AllocationCollector {
 public:
  explicit AllocationCollector(Workspace& work);

  void on_tick(const nettrace::Event& event);
  void on_sample(const nettrace::Event& event);
  void finish();

 private:
  struct Site {
    int64_t bytes = 0;
    StackId stack = 0;
  };
  void add(const nettrace::Event& event, Bytes type, uint64_t bytes);

  Workspace& work_;
  std::map<std::pair<NameId, NameId>, Site> sites_;  // by type and method
};

class ExceptionCollector {
 public:
  explicit ExceptionCollector(Workspace& work);

  void on_throw(const nettrace::Event& event);
  void finish();

 private:
  struct Site {
    uint64_t count = 0;
    StackId stack = 0;
    std::string message;
  };

  Workspace& work_;
  std::map<NameId, uint64_t> types_;
  std::map<std::pair<NameId, NameId>, Site> sites_;  // by type and method
  Moment second_{-second, second};
  uint64_t in_second_ = 0;
};

// Locks, other waits, and the thread pool, which they starve.
class WaitCollector {
 public:
  explicit WaitCollector(Workspace& work);

  void on_lock_start(const nettrace::Event& event);
  void on_lock_stop(const nettrace::Event& event);
  void on_wait_start(const nettrace::Event& event);
  void on_wait_stop(const nettrace::Event& event);
  void on_worker(const nettrace::Event& event);
  void on_adjustment(const nettrace::Event& event);
  void on_gap();
  // `sampled` is where a wall-time sampler saw threads wait.
  void finish(const StackTimes& sampled);

 private:
  struct Site {
    Distribution wait;
    StackId longest = 0;
    std::map<uint64_t, Nanos> holders;
  };
  using Sites = std::map<NameId, Site>;

  void end_if_unrecorded(Use use, Thread& thread, Timestamp time);
  void end_wait(Use use, Thread& thread, Timestamp time);
  void note_workers(Timestamp time, uint32_t workers);
  void list_sites(const Sites& sites, WaitSection& section) const;
  void find_blocking_call(const StackTimes& stacks);

  Workspace& work_;
  Sites lock_sites_;
  Sites wait_sites_;
  StackTimes blocked_;
  uint32_t wanted_workers_ = 0;
  std::deque<Timestamp> recent_growth_;
};

class CpuCollector {
 public:
  explicit CpuCollector(Workspace& work);

  void on_sample(const nettrace::Event& event);
  void on_activity(const nettrace::Event& event);
  const StackTimes& blocked() const { return blocked_; }
  void finish();

 private:
  Workspace& work_;
  bool trusts_marks_;
  StackTimes running_;
  StackTimes blocked_;
  analysis::ActivityTracker tracker_;
  bool has_activity_events_ = false;
  std::map<NameId, int64_t> activities_;
  size_t charted_threads_ = 0;
};

class JitCollector {
 public:
  explicit JitCollector(Workspace& work);

  void on_start(const nettrace::Event& event);
  // Gives the compilation that the event ends.
  std::optional<Moment> on_load(const nettrace::Event& event);
  static bool ends_a_batch(const nettrace::EventType& type);
  void on_batch_end(const nettrace::Event& event);
  void on_gap();
  void finish();

 private:
  Workspace& work_;
  std::array<Distribution, 8> tiers_;
  Longest<Compilation> slowest_{max_rows};
  std::string method_;
};

class StartupCollector {
 public:
  explicit StartupCollector(Workspace& work) : work_(work) {}

  // Among the events of no Kind of their own.
  static bool reads(const nettrace::EventType& type);
  bool is_over() const { return startup_.served_request; }
  void observe(const nettrace::Event& event);
  void add_compilation(const Moment& moment);
  void finish();

 private:
  void on_other(const nettrace::Event& event);
  void on_assembly_stop(const nettrace::Event& event);
  void on_assembly(const nettrace::Event& event);
  void on_library(const nettrace::Event& event);
  void on_precompiled(const nettrace::Event& event);

  Workspace& work_;
  Startup startup_;
  bool saw_runtime_start_ = false;
  uint32_t milestones_seen_ = 0;                      // a bit for each event id
  std::map<uint64_t, std::vector<Timestamp>> loads_;  // under way, by thread
  std::map<uint64_t, Timestamp> lookups_;
  std::vector<StartupStep> untimed_assemblies_;
  std::vector<Timestamp> compiled_;
  std::vector<Timestamp> precompiled_;
};

}  // namespace ep::report
