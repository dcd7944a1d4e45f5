#pragma once

#include "base/result.hpp"
#include "io/loop.hpp"

namespace ep::daemon {

// A command whose runtimes connect to `port` and wait there to be resumed. It is never killed.
class Launched {
 public:
  // Fails with ENOENT or EACCES as a shell would.
  Status start(const std::vector<std::string>& command, const std::string& port, bool switchable_stacks);

  // As a shell gives it: 128 plus the number of the signal that ended it.
  std::optional<int> exit_status() const { return exit_status_; }
  std::function<void()> on_exit;

 private:
  void reap();

  int pid_ = 0;
  std::optional<int> exit_status_;
};

}  // namespace ep::daemon
