#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "io/loop.hpp"

namespace ep::daemon {

// A process's threads, as /proc shows them. It is for the I/O thread, and reads through read_proc().
//
// Events carry the ids of the process's own PID namespace ("inner"), while /proc and the kernel's samples use
// ours ("outer"). `pid` is outer, and 0 when the process cannot be seen.
class ThreadTable {
 public:
  using CpuTimes = std::unordered_map<uint64_t, Nanos>;  // by inner id

  ThreadTable();

  // The name as last read; empty when it is not known. A name that is missing or old is read in the
  // background.
  const std::string& name(int pid, uint64_t inner);
  bool is_reading_name(uint64_t inner) const;
  io::Task<> wait_for_names(Timestamp deadline) const;

  // These leave out the threads that have ended. The result is empty if /proc does not answer.
  io::Task<CpuTimes> cpu_times(int pid, const std::vector<uint64_t>& inner) const;
  io::Task<CpuTimes> all_cpu_times(int pid) const;
  // In the same order. A thread whose inner id cannot be read keeps its outer one.
  io::Task<std::vector<uint64_t>> inner_ids(int pid, const std::vector<int>& outer) const;

 private:
  class Files;
  struct Names;
  using InnerIds = std::unordered_map<int, uint64_t>;

  // Shared with reads, which may end after the table is gone.
  std::shared_ptr<Files> files_;
  std::shared_ptr<Names> names_;
  std::shared_ptr<InnerIds> inner_ids_ = std::make_shared<InnerIds>();  // those that need no read
};

}  // namespace ep::daemon
