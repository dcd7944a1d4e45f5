// The `logs` command: a policy that runs on one process for as long as the command keeps asking for more.
#pragma once

#include <variant>

#include "daemon/service/one_process.hpp"

namespace ep::daemon {

struct LogQuery {
  enum class Step : uint8_t { begin, more, finish };

  std::string id;  // the command's own choice, the same in each of its queries
  Step step = Step::begin;
  ProcessChoice process;
  std::map<std::string, config::LogLevel> levels;
};

// What came since the command last asked.
struct LogChunk {
  nettrace::OriginPtr origin;
  std::vector<nettrace::BatchPtr> batches;
  uint64_t lost = 0;
  std::vector<std::string> warnings;
  bool is_last = false;
};

using LogResult = std::variant<Error, Candidates, LogChunk>;

class LogFollowers {
 public:
  explicit LogFollowers(Service& service) : service_(service) {}

  // Waits a moment if nothing has come yet.
  io::Task<LogResult> ask(LogQuery query);

 private:
  struct Follower {
    LogChunk chunk;
    size_t bytes = 0;
    io::Signal changed;
    Timestamp asked_at = 0;
  };

  Status begin(const LogQuery& query, const std::string& instance);
  void end_abandoned();

  Service& service_;
  std::map<std::string, std::shared_ptr<Follower>> followers_;  // by their policies' names
  io::Alarm alarm_{[this] { end_abandoned(); }};
};

}  // namespace ep::daemon
