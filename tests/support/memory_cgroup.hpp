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

  bool is_made() const { return is_made_; }
  Arguments launcher() const;
  // Whether the kernel has killed a process for this limit.
  bool has_killed() const;

 private:
  std::string folder_;
  bool is_version_1_ = false;
  bool is_made_ = false;
};

}  // namespace ep::test
