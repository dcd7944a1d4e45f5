#pragma once

#include <set>

#include "daemon/recording/budget.hpp"
#include "daemon/recording/inputs.hpp"
#include "daemon/recording/outputs.hpp"
#include "daemon/recording/pipeline.hpp"
#include "daemon/recording/rate_limit.hpp"
#include "daemon/recording/source_keeper.hpp"
#include "daemon/recording/system_log.hpp"
#include "daemon/sources/sampling/samplers.hpp"

namespace ep::daemon {

class ProcessBudget;

enum class RecordingState : uint8_t { streaming, waiting, throttled, done, failed };

struct RecordingStatus {
  RecordingState state = RecordingState::waiting;
  UtcTime started = 0;
  Pipeline::Totals totals;
  std::vector<std::string> warnings;
  std::optional<SamplerStatus> cpu;
  std::optional<Budget::Status> budget;
};

// One policy on one process. It connects the sources to the pipeline, and the pipeline to the outputs.
class Recording : public std::enable_shared_from_this<Recording> {
 public:
  // Any may be empty.
  struct Handlers {
    std::function<void(const nettrace::OriginPtr&, const nettrace::BatchPtr&)> batch;
    std::function<void(const nettrace::OriginPtr&, nettrace::Ending)> origin_ended;
    // The sinks have been given everything.
    std::function<void()> finished;
    // After that, when the sinks that are waited for have closed their files.
    std::function<void(const std::vector<std::string>& files)> files_whole;
  };
  using PlanInputs = std::function<decltype(plan_inputs)>;

  Recording(AttachmentPtr attachment, config::Policy policy, PlanInputs plan = plan_inputs);

  // Whatever goes wrong in it, the recording can be stopped and then finishes as usual.
  void start(Handlers handlers);
  // The destinations may change at any time, without touching the sessions.
  Outputs& outputs() { return outputs_; }
  // Stops the sources, and finishes once their last events have come. A recording also stops when its process
  // ends, and when its snapshot has been taken or has failed.
  void stop();
  // Ends the sources at once, without waiting for their last events.
  void abort();
  // False if it has no sampler.
  bool hurry_sampler();
  // Hands the sinks all events that have had time to arrive, without waiting for a sampler.
  void hurry() { pipeline_.release(monotonic_now() - arrival_delay); }
  // Makes the sinks write a file even if no event ever comes.
  void always_write() { always_write_ = true; }

  // For a series of snapshots. With `is_last` the recording then finishes.
  void take_snapshot_now(bool is_last);

  bool stopping() const { return stopping_; }
  bool finished() const { return finished_; }
  const config::Policy& policy() const { return policy_; }
  const ProcessPtr& process() const { return attachment_->process; }
  RecordingStatus status() const;

 private:
  void add_sources();
  void add_source(Input input);
  io::Task<> run(Handlers handlers);
  io::Task<Status> collect();
  io::Task<Status> drain();
  nettrace::Ending ending() const;

  void take_block(size_t source, const nettrace::BlockPtr& block);
  void take_system_event(const nettrace::BlockPtr& block);
  void take_loss(size_t source, nettrace::Gap gap);
  void take_gap(const nettrace::Gap& gap);
  void take_outage(const nettrace::Gap& gap);
  void count_for_rate(uint64_t events, Timestamp first, Timestamp last);
  void release_soon();
  void release_ready_events();
  void deliver(const nettrace::BatchPtr& batch);
  nettrace::Origin describe() const;

  RecordingState state() const;
  std::vector<std::string> warnings() const;
  void log_new_warnings();

  AttachmentPtr attachment_;
  config::Policy policy_;
  PlanInputs plan_;
  std::vector<std::string> plan_warnings_;
  std::vector<std::optional<PoolKey>> pools_;  // by source
  std::shared_ptr<NameTracker> names_;

  SourceKeeper sources_;
  RateLimit rate_limit_;
  std::shared_ptr<ProcessBudget> budget_;  // null if no source may be sampled
  Pipeline pipeline_;
  io::Alarm release_alarm_;
  Outputs outputs_;
  std::shared_ptr<SystemLog> system_log_;
  std::optional<uint32_t> system_input_;  // it follows the sources' inputs

  UtcTime started_ = utc_now();
  Status outcome_;  // of the recording itself, not of a source
  bool always_write_ = false;
  bool has_stacks_ = false;
  bool stopping_ = false;
  bool finished_ = false;
  std::set<std::string> logged_;
  Timestamp next_warning_check_ = 0;
};

using RecordingPtr = std::shared_ptr<Recording>;

}  // namespace ep::daemon
