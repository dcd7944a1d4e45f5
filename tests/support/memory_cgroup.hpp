#pragma once

#include "tests/support/subprocess.hpp"

namespace ep::test {

// A cgroup below the test's own, with a limit on memory.
class MemoryCgroup {
 public:
  explicit MemoryCgroup(std::string_view limit);
  MemoryCgroup(const MemoryCgroup&) = delete;
  MemoryCgroup& operator=(const MemoryCgroup&) = delete;
  ~MemoryCgroup();

  // Says that the test is skipped if it could not be made, or if swap would lift its limit.
  [[nodiscard]] bool is_usable() const;
  bool is_made() const { return is_made_; }
  Arguments launcher() const;
  // Whether the kernel has killed a process for this limit.
  bool has_killed() const;
  // Lowers the limit to what is in use and this many bytes.
  void leave_spare(uint64_t bytes) const;

 private:
  bool set_limit(std::string_view limit) const;

  std::string folder_;
  bool is_version_1_ = false;
  bool is_made_ = false;
};

}  // namespace ep::test
