// Runs the watches of all processes on a worker thread.
#pragma once

#include "base/worker.hpp"
#include "config/config.hpp"
#include "nettrace/batch.hpp"

namespace ep::triggers {

struct Subject {
  std::string instance;
  std::string name;
  uint32_t pid = 0;
  std::vector<std::string> triggers;  // those whose `match` holds
  config::StringMap pod;
};

using TriggerPtr = std::shared_ptr<const config::Trigger>;

// A condition that was met, `count` times in one batch.
struct Trip {
  std::string trigger;
  Subject subject;
  std::string reason;  // of the first time
  uint64_t count = 0;
};

class Detector {
 public:
  // `has_trips` is called from the worker.
  explicit Detector(std::function<void()> has_trips);

  // Queues the batch for the worker. A trigger that a reload has replaced gets a new watch. Returns false and
  // skips the batch if the worker is too far behind with this recording.
  bool examine(const Subject& subject, std::vector<TriggerPtr> triggers, const nettrace::OriginPtr& origin,
               const nettrace::BatchPtr& batch);
  void recording_ended(const nettrace::OriginPtr& origin);

  std::vector<Trip> take_trips();
  void wait_until_idle(Nanos limit) { worker_.wait_until_idle(limit); }

 private:
  class Shared;
  struct Backlog;

  std::shared_ptr<Shared> shared_;
  std::map<nettrace::OriginPtr, std::shared_ptr<Backlog>> backlogs_;
  Worker worker_;
};

}  // namespace ep::triggers
