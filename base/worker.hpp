#pragma once

#include <functional>
#include <memory>

#include "base/time.hpp"

namespace ep {

// A thread that runs jobs in order, for work that may block. Destroying it never waits: the thread ends after
// its last job, so jobs must own what they touch. An exception that leaves a job is logged, and the next job
// runs. The constructor throws ThreadError if the thread cannot be started.
class Worker {
 public:
  Worker();
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  void post(std::function<void()> job);
  size_t backlog() const;
  bool wait_until_idle(Nanos limit);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ep
