#pragma once

#include "daemon/diagnosis/diagnoser.hpp"
#include "daemon/discovery/process_table.hpp"
#include "daemon/service/tails.hpp"
#include "daemon/service/trigger_runner.hpp"
#include "sinks/metrics/store.hpp"

namespace ep::daemon {

// The parts that collect, connected to each other. It puts a configuration into force in all of them, and
// stops them in order.
class Service {
 public:
  // `state` may be null. If the previous daemon was killed, the sessions that it left are freed even in
  // processes that no policy matches.
  Service(const std::string& state_directory, StateDirectory* state, bool follows_killed_daemon);

  // The steps that can fail run first, so that a failure leaves everything as it was.
  Status apply(const config::Config& config, bool is_reload, Listener::OnFailure on_listener_failure);
  // Ends the recordings, and asks for the dumps that were waiting.
  io::Task<Status> stop_collecting();
  // False if a sink did not close in time.
  io::Task<bool> close_sinks();
  bool stopping() const { return stopping_; }

  const std::shared_ptr<sinks::MetricStore> metrics = std::make_shared<sinks::MetricStore>();
  SinkSet sinks;
  Recorder recorder;
  RingDumper dumper;
  TriggerRunner triggers;
  Diagnoser diagnoser;
  Tails tails;
  const std::shared_ptr<ProcessTable> processes;

 private:
  Recorder::Handlers recorder_handlers();
  Diagnoser::Handlers diagnoser_handlers();
  void process_found(const ProcessPtr& process);

  bool follows_killed_daemon_;
  bool stopping_ = false;
};

}  // namespace ep::daemon
