#pragma once

#include <map>

#include "daemon/sources/sampling/cpu_list.hpp"
#include "daemon/sources/sampling/perf_events.hpp"
#include "daemon/sources/sampling/sampling_budget.hpp"
#include "io/loop.hpp"

namespace ep::daemon {

// The usual time from a drain until its samples have reached their recordings.
constexpr Nanos time_to_name_samples = 20 * millisecond;

// Perf events, kept within a budget and drained for the samplers that use them. Events on CPUs serve every
// process that is sampled with the same settings; events on threads serve one.
class SamplingGroup : public std::enable_shared_from_this<SamplingGroup> {
 public:
  struct Inbox {
    int pid = 0;
    std::vector<KernelSample> samples;
    uint64_t lost = 0;
    io::Signal filled;  // also notified when the group fails
  };
  using InboxPtr = std::shared_ptr<Inbox>;

  // Uses per-CPU events where they are allowed, and else per-thread ones. An inbox that its owner drops
  // without leave() is forgotten.
  static io::Task<Result<std::shared_ptr<SamplingGroup>>> join(config::Cpu settings, InboxPtr inbox);
  // Drains into the inbox a last time.
  void leave(const InboxPtr& inbox);
  // Drains now, and not only at the usual time.
  void hurry();
  // `pid` is 0 for events on CPUs.
  SamplingGroup(const config::Cpu& settings, int pid);

  bool is_per_cpu() const { return pid_ == 0; }
  const KernelSchedule& schedule() const { return schedule_; }
  // All samples before this are in the inboxes.
  Timestamp drained_until() const { return events_ ? drained_at_ : never; }
  const std::optional<Error>& failure() const { return failure_; }

 private:
  struct Activity {
    Timestamp time = 0;
    Nanos cpu = 0;
    uint64_t switches = 0;
  };

  io::Task<Status> start(InboxPtr inbox);
  io::Task<Status> open();
  void close();
  bool has_inboxes();
  int job_queue() const;
  io::Task<> run();
  io::Task<> pause(Nanos length);
  io::Task<> reschedule();
  // Returns the number of samples.
  size_t drain();
  void adapt_period(size_t samples_in_window);

  config::Cpu settings_;
  int pid_;
  KernelSchedule schedule_;
  KernelSchedule open_schedule_;  // the schedule with which events_ was opened
  Nanos cpu_accounted_;           // the process's CPU time when samples last came
  std::unique_ptr<PerfEvents> events_;
  size_t descriptors_ = 0;
  Nanos period_divisor_ = 1;  // see adapt_period()
  Timestamp drained_at_ = 0;
  Activity activity_;
  CpuHotplug hotplug_;
  std::multimap<int, std::weak_ptr<Inbox>> inboxes_;  // by pid
  bool opening_ = true;
  std::optional<Error> failure_;
  io::Signal changed_;
};

// The CPU time of all its threads together. This needs no permission, and does not block.
std::optional<Nanos> process_cpu_time(int pid);

}  // namespace ep::daemon
