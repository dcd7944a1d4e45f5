#pragma once

#include <set>

#include "daemon/recording/pipeline.hpp"
#include "daemon/sources/sampling/samplers.hpp"
#include "sinks/sink.hpp"

namespace ep::daemon {

enum class RecordingState : uint8_t { streaming, waiting, throttled, done, failed };

struct RecordingStatus {
  RecordingState state = RecordingState::waiting;
  UtcTime started = 0;
  Pipeline::Totals totals;
  std::vector<std::string> warnings;
  std::optional<SamplerStatus> cpu;
};

using SinkPtr = std::shared_ptr<sinks::Sink>;

// One policy on one process. It keeps its sources open, reopens those that fail, and feeds its sinks.
class Recording : public std::enable_shared_from_this<Recording> {
 public:
  // Any may be empty.
  struct Handlers {
    std::function<void(const nettrace::OriginPtr&, const nettrace::BatchPtr&)> batch;
    std::function<void(const nettrace::OriginPtr&)> origin_ended;
    // The sinks have been given everything.
    std::function<void()> finished;
    // After that, when the sinks that are waited for have closed their files.
    std::function<void(const std::vector<std::string>& files)> files_whole;
  };
  struct Destination {
    SinkPtr sink;
    bool waited_for = false;
    bool operator==(const Destination&) const = default;
  };

  Recording(ProcessPtr process, config::Policy policy);

  void start(Handlers handlers);
  // May change at any time, without touching the sessions.
  void set_outputs(std::vector<Destination> destinations, const config::StringMap& labels);
  // It finishes once its sources have drained. It does so by itself when the process ends.
  void stop();
  // Gives up on the sources.
  void abort();
  // Hands the sinks all events that have had time to arrive, without waiting for a sampler.
  void hurry() { pipeline_.release(monotonic_now() - arrival_delay); }
  // So that the sinks make a file even if no event ever comes.
  void always_write() { always_write_ = true; }

  bool stopping() const { return stopping_; }
  bool finished() const { return finished_; }
  const config::Policy& policy() const { return policy_; }
  const ProcessPtr& process() const { return process_; }
  RecordingStatus status() const;

 private:
  struct Slot {
    std::function<SourcePtr()> make;
    uint32_t input = 0;
    bool is_shared = false;
    SourcePtr source;
    Timestamp opened_at = 0;
    Timestamp down_since = 0;  // if it broke while streaming
    Timestamp retry_at = 0;
    Backoff backoff{second, minute};
    std::optional<Error> failure;
  };

  void add_slots();
  void add_slot(Selection selection, std::function<SourcePtr()> make);
  void open(Slot& slot);
  void source_changed(Slot& slot);
  void add_gap_since(nettrace::GapReason reason, Timestamp since, Timestamp now);
  Timestamp announce_throttling(Timestamp now);
  Timestamp tend_sources();
  void count_for_rate(uint64_t events);
  io::Task<> run();
  io::Task<> finish();
  nettrace::Ending ending() const;

  void release_ready_events();
  void deliver(const nettrace::BatchPtr& batch);
  void end_outputs(nettrace::Ending ending, bool is_last);
  std::vector<std::string> warnings() const;
  void log_new_warnings();

  ProcessPtr process_;
  config::Policy policy_;
  config::Plan plan_;
  Handlers handlers_;
  std::shared_ptr<NameTracker> names_;
  Pipeline pipeline_;
  io::Alarm release_alarm_;
  std::deque<Slot> slots_;
  std::shared_ptr<CpuSource> cpu_;
  nettrace::TraceHeader header_;

  std::vector<Destination> destinations_;
  config::StringMap labels_;
  nettrace::OriginPtr origin_;
  bool always_write_ = false;
  bool has_stacks_ = false;

  Timestamp rate_window_end_ = 0;
  uint64_t rate_count_ = 0;
  Timestamp throttled_until_ = 0;
  Timestamp throttled_since_ = 0;  // of the time that no gap has told yet
  Timestamp next_throttled_gap_ = 0;
  bool ever_throttled_ = false;
  Backoff throttle_backoff_{2 * second, 5 * minute};

  UtcTime started_ = utc_now();
  bool ever_streamed_ = false;
  bool stopping_ = false;
  bool stop_failed_ = false;
  bool finished_ = false;
  std::set<std::string> logged_;
  Timestamp next_warning_check_ = 0;
};

using RecordingPtr = std::shared_ptr<Recording>;

}  // namespace ep::daemon
