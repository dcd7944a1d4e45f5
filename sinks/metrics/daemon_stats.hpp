// What the daemon knows about itself. It becomes the metrics whose names begin with "eventpiped.".
#pragma once

#include "sinks/output.hpp"

namespace ep::sinks {

struct DaemonStats {
  struct Recording {
    std::string policy;
    uint32_t pid = 0;
    std::string instance;
    std::string process;
    uint64_t events = 0;
    uint64_t bytes = 0;
    std::array<uint64_t, nettrace::gap_reason_count> lost{};  // by GapReason
    std::optional<uint64_t> windows;                          // with a budget
  };
  struct Sink {
    std::string name;
    Tally tally;
    uint64_t queue_bytes = 0;
  };
  struct Trigger {
    std::string name;
    uint64_t fired = 0;
    uint64_t suppressed = 0;
  };
  struct Finding {
    uint32_t pid = 0;
    std::string instance;
    std::string process;
    std::string kind;
    bool is_ongoing = false;
    std::map<std::string, std::string> pod;
  };

  std::map<std::string, std::string> labels;  // the policy file's
  uint64_t processes = 0;
  uint64_t sessions = 0;
  std::vector<Recording> recordings;
  std::vector<Sink> sinks;
  std::vector<Trigger> triggers;
  std::vector<Finding> findings;
  uint64_t reload_successes = 0;
  uint64_t reload_failures = 0;
  bool last_reload_succeeded = true;
};

}  // namespace ep::sinks
