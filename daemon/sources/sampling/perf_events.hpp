// The kernel's perf events: one ring buffer for each CPU, fed by one event for each CPU or for each thread
// and CPU.
#pragma once

#include <memory>

#include "base/file.hpp"
#include "base/time.hpp"
#include "daemon/sources/names/hidden_callers.hpp"

namespace ep::daemon {

struct KernelSample {
  int pid = 0;  // this and the thread are ids of our PID namespace
  int thread = 0;
  Timestamp time = 0;
  Nanos weight = 0;
  std::vector<uint64_t> frames;  // user mode, innermost first
  StackTop top;
};

struct KernelMapping {
  int pid = 0;
  Timestamp time = 0;
  std::string path;
};

struct KernelRecords {
  std::vector<KernelSample> samples;
  std::vector<KernelMapping> mappings;  // of executable code
  uint64_t lost = 0;
};

// Opening may block for tens of milliseconds, and so may closing. Errors name what would allow it.
class PerfEvents {
 public:
  // The CPU time between samples. 0 asks for mappings instead of samples.
  using Period = Nanos;

  // Needs privilege, and costs nothing at a context switch. It covers the CPUs that are online now.
  static Result<std::unique_ptr<PerfEvents>> open_for_all_processes(Period period);
  // Needs only the process's own user. It covers the threads that it starts later too, and the CPUs that
  // come online later.
  static Result<std::unique_ptr<PerfEvents>> open_for_process(int pid, Period period);

  explicit PerfEvents(Period period) : period_(period) {}
  ~PerfEvents();
  PerfEvents(const PerfEvents&) = delete;
  PerfEvents& operator=(const PerfEvents&) = delete;

  void drain(KernelRecords& records);
  size_t descriptors() const { return events_.size(); }
  // Whether every buffer holds the samples from one shared wake to the next.
  bool has_roomy_buffers() const { return has_roomy_buffers_; }

 private:
  struct Ring {
    int event = -1;
    std::span<uint8_t> memory;
  };

  Status add_event(int thread, int cpu);
  Status map_ring(int event, Ring& ring);
  void drain_ring(const Ring& ring, KernelRecords& records);

  Period period_;
  bool has_roomy_buffers_ = true;
  std::vector<FileDescriptor> events_;
  std::vector<Ring> rings_;  // by CPU
  Buffer record_;
};

}  // namespace ep::daemon
