#pragma once

#include "daemon/process/crash_guard.hpp"
#include "daemon/service/reconcile.hpp"
#include "daemon/service/sink_set.hpp"
#include "daemon/service/state_directory.hpp"
#include "daemon/triggers/engine.hpp"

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

  // `state` may be null.
  Recorder(SinkSet& sinks, triggers::Engine& triggers, StateDirectory* state);

  // The sinks must have been configured first.
  void configure(const config::Config& config, bool is_reload);
  const config::Config& config() const { return config_; }
  void process_found(const ProcessPtr& process);
  void process_gone(const ProcessPtr& process);

  // Runs a policy now on one process, or on all that it matches if `instance` is empty. Where it is already
  // running it goes on. Gives the processes; `ended` is called for each, when its files are whole.
  Result<std::vector<ProcessPtr>> start(const std::string& policy, const std::string& instance,
                                        const RunEnded& ended);
  // Before a dump, of one process or of all: brings its names up to date, and its latest events to the sinks.
  io::Task<> catch_up(std::string instance);
  bool knows(const std::string& instance) const { return processes_.contains(instance); }
  io::Task<> stop_all(Timestamp deadline);

  std::vector<Listed> list() const;
  std::vector<triggers::Subject> subjects() const;

 private:
  struct Tracked {
    ProcessPtr process;
    triggers::Subject subject;
    Timestamp attached_at = 0;
    Timestamp left_alone_until = 0;
    int unfinished = 0;
    SourcePtr exit_watch;
  };
  struct Entry {
    Decision::Action action = Decision::Action::wait;
    RecordingPtr recording;  // the latest, perhaps finished
    std::shared_ptr<std::vector<RunEnded>> waiters;
    bool running = false;
  };

  void reconcile_now();
  void begin(const RecordingKey& key, Entry& entry);
  void recording_finished(const RecordingPtr& recording, const std::shared_ptr<Tracked>& tracked);
  void forget_changed_runs(const config::Config& next, bool is_reload);
  void update_subject(Tracked& tracked) const;
  StoredRun stored(const RecordingKey& key, const Run& run) const;
  void recall_stored_runs();
  void watch_for_exit(Tracked& tracked);
  void save_runs();

  SinkSet& sinks_;
  triggers::Engine& triggers_;
  StateDirectory* state_;
  config::Config config_;
  RunBook book_;
  std::vector<StoredRun>
      stored_runs_;  // from before this daemon, until their process and policy are both known
  CrashGuard crash_guard_;

  std::map<std::string, std::shared_ptr<Tracked>> processes_;  // by instance
  std::map<RecordingKey, Entry> entries_;
  std::set<RecordingPtr> unfinished_;
  io::Alarm alarm_;
  io::Alarm save_alarm_;
  io::Signal finished_;
  bool stopping_ = false;
};

}  // namespace ep::daemon
