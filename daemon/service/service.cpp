#include "daemon/service/service.hpp"

namespace ep::daemon {
namespace {

// Together they fit in the 10 s that container runtimes allow by default.
constexpr Nanos recordings_stop_time = 4 * second;
constexpr Nanos last_findings_time = 1500 * millisecond;
constexpr Nanos sinks_close_time = 3 * second;

}  // namespace

Service::Service(const std::string& state_directory, StateDirectory* state, bool follows_killed_daemon)
    : sinks({.state_directory = state_directory, .metrics = metrics}),
      recorder(sinks, state, recorder_handlers()),
      dumper(sinks, recorder),
      triggers(recorder, dumper),
      diagnoser(diagnoser_handlers()),
      processes(std::make_shared<ProcessTable>(
          ProcessTable::Handlers{[this](const ProcessPtr& process) { process_found(process); },
                                 [this](const ProcessPtr& process) { recorder.process_gone(process); }})),
      follows_killed_daemon_(follows_killed_daemon) {
  processes->expect_orphans();
}

Recorder::Handlers Service::recorder_handlers() {
  return {[this](const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch) {
            triggers.observe(origin, batch);
            diagnoser.observe(origin, batch);
            tails.observe(origin, batch);
          },
          [this](const nettrace::OriginPtr& origin, nettrace::Ending ending) {
            triggers.recording_ended(origin);
            diagnoser.recording_ended(origin, ending);
            tails.recording_ended(origin, ending);
          },
          [this](const ProcessPtr& process) {
            triggers.process_ended(process);
            diagnoser.process_ended(process);
          }};
}

Diagnoser::Handlers Service::diagnoser_handlers() {
  return {[this](const std::string& instance, config::Symptom symptom) {
            if (!stopping_) triggers.symptom_shown(instance, symptom);
          },
          [this](const ProcessFacts& process, const LiveFinding& finding) {
            triggers.finding_made(process, finding);
          },
          [this](const ProcessFacts& process) { return triggers.awaits_findings(process); }};
}

Status Service::apply(const config::Config& config, bool is_reload, Listener::OnFailure on_listener_failure) {
  if (Status found = processes->configure(config.discovery, on_listener_failure); !found) return found;
  if (Status made = sinks.configure(config.sinks); !made) {
    std::ignore = processes->configure(recorder.config().discovery, Listener::OnFailure::keep_trying);
    return made;
  }
  triggers.configure(config);
  diagnoser.configure(config);
  recorder.configure(config, is_reload);
  return {};
}

void Service::process_found(const ProcessPtr& process) {
  if (stopping_) return;
  triggers.process_found(process);
  diagnoser.process_found(process);
  recorder.process_found(process);
  if (follows_killed_daemon_) recorder.sweep(process);
}

io::Task<Status> Service::stop_collecting() {
  stopping_ = true;
  // The rings of ended recordings are kept, because a trigger's dump may still be waiting for its `after`
  // delay.
  for (const auto& [name, entry] : sinks.entries()) sinks::keep_ended_rings(*entry.sink);
  processes->stop();
  const Timestamp deadline = monotonic_now() + recordings_stop_time;
  co_await recorder.stop_all(deadline);
  co_await processes->settle(std::min(deadline, monotonic_now() + second));
  processes->close_listener();
  co_await diagnoser.stop(monotonic_now() + last_findings_time);
  triggers.run_last_orders();
  co_await dumper.flush();
  co_return Status();
}

io::Task<bool> Service::close_sinks() {
  const Timestamp deadline = monotonic_now() + sinks_close_time;
  co_await sinks.close_all(deadline);
  co_await triggers.finish_notifying(deadline);
  co_await tails.close(std::min(deadline, monotonic_now() + 200 * millisecond));
  co_return sinks.all_closed();
}

}  // namespace ep::daemon
