// How close a process is to each limit that tracing could push it over.
#pragma once

#include "daemon/process/cgroup.hpp"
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
};

// The GC's heap limit, from the app's settings. If they set none, it is 75% of the container's
// `memory_limit`.
uint64_t configured_heap_limit(const std::map<std::string, std::string>& environment,
                               std::string_view runtime_config, uint64_t memory_limit);

// read() may block, so it belongs in read_proc().
class LimitsReader {
 public:
  LimitsReader(int pid, ProcessFacts facts) : pid_(pid), facts_(std::move(facts)) {}

  Limits read();

 private:
  int pid_;
  ProcessFacts facts_;
  std::optional<Cgroup> cgroup_;
  std::optional<uint64_t> heap_limit_;
};

}  // namespace ep::daemon
