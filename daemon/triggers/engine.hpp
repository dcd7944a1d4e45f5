// Decides when triggers fire, and carries out what they ask for. For the I/O thread only; the events
// themselves are examined on a worker, so a flood never holds up the loop.
#pragma once

#include <functional>

#include "config/config.hpp"
#include "nettrace/batch.hpp"

namespace ep::triggers {

struct Subject {
  std::string instance;
  std::string name;
  uint32_t pid = 0;
  std::vector<std::string> triggers;  // those whose `match` holds
};

using FilesDone = std::function<void(std::vector<std::string> files)>;

struct Actions {
  // Must call `done` once, on the I/O thread, with no files if there was nothing to write.
  std::function<void(const std::string& sink, const std::string& instance, const std::string& reason,
                     FilesDone done)>
      dump;
  std::function<void(const std::string& policy, const std::string& instance)> start;
};

struct Firing {
  UtcTime time = 0;
  uint32_t pid = 0;
  std::string instance;
  std::string process;
  std::string reason;
  std::vector<std::string> files;  // once its dump is whole
};

struct TriggerStatus {
  std::string name;
  uint64_t fired = 0;
  uint64_t suppressed = 0;  // by `cooldown` or `max_per_hour`
  uint64_t unexamined = 0;  // events that came faster than they could be tested
  std::optional<Firing> last;
};

class Engine {
 public:
  explicit Engine(Actions actions);
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Cooldowns and hourly counts go by a trigger's name, and survive this.
  void configure(const config::Config& config);

  // For every batch of every recording.
  void observe(const Subject& subject, const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch);
  void recording_ended(const nettrace::OriginPtr& origin);
  // After the process's recordings have been handed to the sinks.
  void process_ended(const Subject& subject, bool abnormal);

  // By hand, on those of the subjects that the trigger matches. It ignores the limits and uses none of them
  // up. `done` comes when the dumps are whole, which is after `after`; it is not called if this fails.
  Status fire(const std::string& name, const std::vector<Subject>& subjects, FilesDone done);

  std::vector<TriggerStatus> status() const;
  // At shutdown, before the sinks close: asks now for the dumps that are waiting.
  void flush();

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace ep::triggers
