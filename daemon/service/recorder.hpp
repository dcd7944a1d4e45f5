#pragma once

#include "daemon/process/crash_guard.hpp"
#include "daemon/recording/recording.hpp"
#include "daemon/service/exit_watch.hpp"
#include "daemon/service/run_log.hpp"
#include "daemon/service/sink_set.hpp"

namespace ep::daemon {

// Starts and stops recordings until they are what reconcile() says.
class Recorder {
 public:
  struct Listed {
    std::string policy;
    ProcessPtr process;
    RecordingStatus status;
  };
  struct RunResult {
    RecordingStatus status;
    std::vector<std::string> files;
  };
  using RunEnded = std::function<void(const RunResult&)>;
  // Any may be empty.
  struct Handlers {
    std::function<void(const nettrace::OriginPtr&, const nettrace::BatchPtr&)> batch;
    std::function<void(const nettrace::OriginPtr&, nettrace::Ending)> origin_ended;
    // The process has ended, and the sinks have been given all of its recordings.
    std::function<void(const ProcessPtr&)> process_ended;
  };

  // `state` may be null.
  Recorder(SinkSet& sinks, StateDirectory* state, Handlers handlers,
           Recording::PlanInputs plan = plan_inputs);

  // The sinks must have been configured first.
  void configure(const config::Config& config, bool is_reload);
  const config::Config& config() const { return config_; }
  void process_found(const ProcessPtr& process);
  void process_gone(const ProcessPtr& process);
  // Frees the sessions that a killed daemon left in a process, even if no policy matches it.
  void sweep(const ProcessPtr& process);

  // Runs a policy now on one process, or on all that it matches if `instance` is empty. Where it is already
  // running it goes on. `when_ended` may be empty. It is called at once for each process, and gives the
  // function to call when the run's files are whole.
  Result<std::vector<ProcessPtr>> start(const std::string& policy, const std::string& instance,
                                        const std::function<RunEnded()>& when_ended);
  // Runs a command's own snapshot policy once. Its batches go to `batch` and `destinations`, and to no other
  // sink or trigger. `ended` is not called if this fails.
  Status run_once(const config::Policy& policy, const std::string& instance, decltype(Handlers::batch) batch,
                  RunEnded ended, std::vector<Destination> destinations = {});
  // Before a dump, of one process or of all: brings its names up to date, and its latest events to the sinks.
  io::Task<> catch_up(std::string instance);
  bool knows(const std::string& instance) const { return processes_.contains(instance); }
  // A running recording of the policy with this name, or null.
  RecordingPtr find_unfinished(const std::string& policy) const;
  io::Task<> stop_all(Timestamp deadline);

  std::vector<Listed> list() const;
  // The warnings that apply to all of a process's recordings.
  std::vector<std::string> warnings(const std::string& instance) const;

 private:
  struct Tracked {
    explicit Tracked(const ProcessPtr& found) : attachment(std::make_shared<Attachment>(found)) {}

    AttachmentPtr attachment;
    Timestamp attached_at = 0;
    Timestamp left_alone_until = 0;
    int unfinished = 0;
    ExitWatch exit_watch{attachment};

    const ProcessPtr& process() const { return attachment->process; }
  };
  struct Entry {
    Decision::Action action = Decision::Action::wait;
    RecordingPtr recording;  // the latest, perhaps finished
    std::shared_ptr<std::vector<RunEnded>> waiters;
    bool running = false;
  };

  void reconcile_now();
  void begin(const RecordingKey& key, Entry& entry);
  void launch(const RecordingPtr& recording, const std::shared_ptr<Tracked>& tracked,
              Recording::Handlers handlers);
  void recording_finished(const RecordingPtr& recording, const std::shared_ptr<Tracked>& tracked);
  void watch_for_exit(Tracked& tracked);
  void close_unused_sinks();

  SinkSet& sinks_;
  Handlers handlers_;
  Recording::PlanInputs plan_;
  config::Config config_;
  RunLog runs_;
  CrashGuard crash_guard_;

  std::map<std::string, std::shared_ptr<Tracked>> processes_;  // by instance
  std::map<RecordingKey, Entry> entries_;
  std::set<RecordingPtr> unfinished_;
  io::Alarm alarm_{[this] { reconcile_now(); }};
  io::Signal finished_;
  bool stopping_ = false;
};

}  // namespace ep::daemon
