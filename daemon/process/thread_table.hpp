#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "base/time.hpp"

namespace ep::daemon {

// A process's threads, as /proc shows them. Events carry the ids of the process's own PID namespace
// ("inner"), while /proc and the kernel's samples use ours ("outer"). `pid` is outer, and 0 when it cannot be
// seen.
class ThreadTable {
 public:
  // Empty when it is not known.
  const std::string& name(int pid, uint64_t inner);
  std::optional<Nanos> cpu_time(int pid, uint64_t inner);
  uint64_t inner_id(int pid, int outer);

 private:
  struct Name {
    std::string text;
    Timestamp valid_until = 0;
  };

  bool shares_our_ids(int pid);
  int outer_id(int pid, uint64_t inner);

  std::optional<bool> shares_our_ids_;
  std::unordered_map<uint64_t, Name> names_;
  std::unordered_map<int, uint64_t> inner_ids_;
  std::unordered_map<uint64_t, int> outer_ids_;
  Timestamp next_listing_ = 0;
};

}  // namespace ep::daemon
