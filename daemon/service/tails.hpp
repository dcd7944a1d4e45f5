#pragma once

#include <list>

#include "daemon/recording/outputs.hpp"
#include "sinks/tail.hpp"

namespace ep::daemon {

// The running `tail` commands. Each is a sink beside the policies' own, so none can slow a recording.
class Tails {
 public:
  // No policies means all.
  Status add(std::vector<std::string> policies, sinks::TailSettings settings);
  void observe(const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch);
  void recording_ended(const nettrace::OriginPtr& origin, nettrace::Ending ending);
  io::Task<> close(Timestamp deadline);

 private:
  struct Tail {
    uint64_t id = 0;
    std::vector<std::string> policies;
    SinkPtr sink;
  };

  void close(const Tail& tail, Timestamp deadline);

  std::list<Tail> tails_;
  uint64_t last_id_ = 0;
  size_t unclosed_ = 0;
  io::Signal closed_;
};

}  // namespace ep::daemon
