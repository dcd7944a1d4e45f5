#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"

namespace ep::daemon {

// Counts a process's open descriptors and, when there are many more than before, finds what the new ones
// are. It reads /proc, and may block.
class DescriptorCounter {
 public:
  explicit DescriptorCounter(int pid) : pid_(pid) {}

  // 0 if they cannot be seen. Before Linux 6.2 a large count may be an earlier one.
  uint32_t count();
  // "sockets", "pipes" or "files in /tmp". Empty until the count has grown, or if no kind has half.
  const std::string& newest() const { return newest_; }

 private:
  uint32_t count_now(const std::string& folder);

  int pid_;
  uint32_t listed_ = 0;
  Timestamp next_listing_ = 0;
  std::optional<uint32_t> surveyed_;  // the lowest count since `newest_` was found
  std::string newest_;
};

}  // namespace ep::daemon
