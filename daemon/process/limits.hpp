// How close a process is to each of its limits.
#pragma once

#include "daemon/process/cgroup.hpp"
#include "daemon/process/descriptors.hpp"
#include "daemon/process/process_facts.hpp"

namespace ep::daemon {

// A part is absent if the process has no such limit, or if it cannot be seen.
struct Limits {
  std::optional<Usage> user_threads;  // RLIMIT_NPROC, which counts all the threads of the user
  std::optional<Usage> cgroup_threads;
  std::optional<Usage> descriptors;
  std::optional<Usage> cgroup_memory;
  std::optional<Usage> address_space;
  uint64_t threads = 0;
  uint64_t private_bytes = 0;  // resident or swapped, and backed by no file
  uint64_t heap_limit = 0;     // the GC's, or 0

  uint32_t open_descriptors = 0;  // `descriptors` has only an upper bound while the limit is far
  std::string newest_descriptors;
  bool sees_cgroup = false;
  std::optional<CpuQuota> cpu_quota;
  Nanos cpu_time = 0;  // read only under a quota
};

// Of a process that has ended.
struct LastMemory {
  Usage usage;                                 // the cgroup's, or the process's own with a limit of 0
  std::optional<bool> cgroup_has_just_killed;  // absent if its count of OOM kills cannot be read
};

// The GC's heap limit, from the app's settings. If they set none, it is 75% of the container's
// `memory_limit`.
uint64_t configured_heap_limit(const std::map<std::string, std::string>& environment,
                               std::string_view runtime_config, uint64_t memory_limit);

// Its methods may block, so they belong in read_proc().
class LimitsReader {
 public:
  LimitsReader(int pid, ProcessFacts facts) : pid_(pid), facts_(std::move(facts)), descriptors_(pid) {}

  Limits read();
  LastMemory read_after_exit();

 private:
  bool count_oom_kills();

  int pid_;
  ProcessFacts facts_;
  std::optional<Cgroup> cgroup_;
  std::optional<uint64_t> heap_limit_;
  DescriptorCounter descriptors_;
  std::optional<uint64_t> oom_kills_;
  Timestamp oom_kill_is_recent_until_ = 0;
  Usage last_memory_;
};

}  // namespace ep::daemon
