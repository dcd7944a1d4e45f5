#pragma once

#include "daemon/service/reconcile.hpp"
#include "daemon/service/state_directory.hpp"
#include "io/loop.hpp"

namespace ep::daemon {

// Remembers which timed policies have run, or have been asked to run, on which process. The runs are kept in
// the state directory, so that a restart does not repeat them.
class RunLog {
 public:
  // `state` may be null.
  explicit RunLog(StateDirectory* state);

  const RunBook& book() const { return book_; }
  // Forgets the runs and requests of the policies that differ in `next`, and gives the names of those
  // policies.
  std::vector<std::string> configure(const std::map<std::string, config::Policy>& next);
  void request(const RecordingKey& key) { book_.requests.insert(key); }
  void begin_run(const RecordingKey& key, Timestamp now);
  void finish_run(const RecordingKey& key);
  void forget_run(const RecordingKey& key) { book_.runs.erase(key); }
  // Brings back the stored runs of a process.
  void recall(const std::string& instance);
  void process_gone(const std::string& instance);
  // 0 if it has not run.
  UtcTime started(const RecordingKey& key) const;
  void save();

 private:
  StoredRun stored(const RecordingKey& key, const Run& run) const;

  StateDirectory* state_;
  std::map<std::string, config::Policy> policies_;
  RunBook book_;
  std::vector<StoredRun> stored_;  // of processes or policies that are not known now
  io::Alarm save_alarm_{[this] { save(); }};
};

}  // namespace ep::daemon
