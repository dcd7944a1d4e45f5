// The daemon's side of the control commands, of its triggers' actions and of its own metrics.
#include "base/log.hpp"
#include "base/text.hpp"
#include "config/names.hpp"
#include "daemon/service/daemon.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos stats_interval = 2 * second;
// What happened just before a command is still on its way from the app.
constexpr Nanos wait_for_latest_events = 2 * arrival_delay + 50 * millisecond;

// Gathers the parts of an outcome that arrive by callbacks.
struct PendingOutcome {
  Outcome outcome;
  size_t missing = 0;
  io::Signal arrived;

  void add(const std::vector<std::string>& files, const std::vector<std::string>& errors) {
    outcome.files.insert(outcome.files.end(), files.begin(), files.end());
    outcome.errors.insert(outcome.errors.end(), errors.begin(), errors.end());
    --missing;
    arrived.notify();
  }

  io::Task<Outcome> wait() {
    while (missing > 0) co_await arrived.wait();
    co_return outcome;
  }
};

bool is_ring(const SinkSet::Entry& entry) {
  return std::holds_alternative<config::RingSink>(entry.settings.settings);
}

ControlReply reply_with(const Outcome& outcome, const ControlRequest& request) {
  ControlReply reply{outcome.errors.empty() ? 0 : 1, request.json ? to_json(outcome) : "", outcome.errors};
  if (request.json) return reply;
  for (const ProcessRow& row : outcome.started) {
    if (!request.wait)
      reply.output +=
          printable(fmt::format("{} runs on {} (pid {})", request.argument, row.name, row.pid)) + "\n";
  }
  for (const std::string& file : outcome.files) reply.output += printable(file) + "\n";
  return reply;
}

ControlReply reply_with(const ConfigStatus& config, const std::string& summary, bool json) {
  ControlReply reply{config.errors.empty() ? 0 : 2, json ? to_json(config) : "", {}};
  for (const config::Problem& error : config.errors) reply.errors.push_back(error.text());
  for (const config::Problem& warning : config.warnings) reply.errors.push_back("warning: " + warning.text());
  if (!config.errors.empty()) reply.errors.emplace_back("the running policies stay in force");
  if (config.errors.empty() && !json) reply.output = printable("Reloaded: " + summary) + "\n";
  return reply;
}

}  // namespace

io::Task<ControlReply> Daemon::answer(ControlRequest request) {
  using enum ControlRequest::Verb;
  const ControlRequest::Verb verb = request.verb;
  Outcome outcome;
  if (verb == ControlRequest::Verb::status && recorder_) {
    const DaemonStatus now = this->status();
    co_return ControlReply{0, request.json ? to_json(now) : to_text(now), {}};
  }
  if (verb == processes) co_return ControlReply{0, to_json(list_processes(*processes_)), {}};
  if (stopping_) {
    outcome.errors.emplace_back("the daemon is stopping");
  } else if (verb == ControlRequest::Verb::reload) {
    co_await this->reload(true);
    if (!stopping_) co_return reply_with(config_status_, summary(), request.json);
    outcome.errors.emplace_back("the daemon is stopping");
  } else if (verb == ControlRequest::Verb::start) {
    outcome = co_await start_policy(request.argument, request.wait);
  } else if (verb == dump) {
    outcome = co_await dump_rings(request.argument);
  } else {
    outcome = co_await fire_trigger(request.argument);
  }
  co_return reply_with(outcome, request);
}

io::Task<Outcome> Daemon::start_policy(std::string policy, bool wait) {
  const auto pending = std::make_shared<PendingOutcome>();
  Recorder::RunEnded ended;
  if (wait) {
    ended = [pending](const Recorder::RunResult& run) {
      pending->add(run.files, run.status.state == RecordingState::failed ? run.status.warnings
                                                                         : std::vector<std::string>());
    };
  }
  const auto started = recorder_->start(policy, "", ended);
  if (started) {
    for (const ProcessPtr& process : *started) pending->outcome.started.push_back(describe(*process));
    pending->missing = wait ? started->size() : 0;
  } else {
    pending->outcome.errors.push_back(started.error().message);
  }
  co_return co_await pending->wait();
}

void Daemon::dump_ring(const std::string& sink, sinks::DumpRequest request,
                       std::function<void(sinks::DumpResult)> done) {
  const auto entry = sinks_.entries().find(sink);
  if (entry == sinks_.entries().end() || !is_ring(entry->second)) {
    return done({{}, {fmt::format("there is no ring sink named '{}'", sink)}});
  }
  sinks::dump_ring(*entry->second.sink, std::move(request),
                   [done = std::move(done)](sinks::DumpResult result) {
                     io::post([done, result = std::move(result)] { done(result); });
                   });
}

io::Task<> Daemon::dump_when_caught_up(std::string sink, sinks::DumpRequest request,
                                       std::function<void(sinks::DumpResult)> done) {
  co_await recorder_->catch_up(request.instance);
  dump_ring(sink, std::move(request), std::move(done));
  --dumps_catching_up_;
  changed_.notify();
}

void Daemon::note_trigger_failure(const std::string& message) {
  log::warning("{}", message);
  ++trigger_failures_;
  last_trigger_failure_ = message;
}

io::Task<Outcome> Daemon::dump_rings(std::string sink) {
  std::vector<std::string> names;
  for (const auto& [name, entry] : sinks_.entries()) {
    if (is_ring(entry)) names.push_back(name);
  }
  if (!sink.empty()) names = std::vector(1, sink);
  const auto pending = std::make_shared<PendingOutcome>();
  if (names.empty()) {
    pending->outcome.errors.emplace_back("there is no ring sink to dump");
    co_return pending->outcome;
  }
  co_await io::sleep_for(wait_for_latest_events);
  const std::string every_process;
  co_await recorder_->catch_up(every_process);
  pending->missing = names.size();
  for (const std::string& name : names) {
    dump_ring(name, {"asked for with the dump command", ""},
              [pending](const sinks::DumpResult& result) { pending->add(result.files, result.errors); });
  }
  co_return co_await pending->wait();
}

io::Task<Outcome> Daemon::fire_trigger(std::string trigger) {
  const auto pending = std::make_shared<PendingOutcome>();
  co_await io::sleep_for(wait_for_latest_events);
  pending->missing = 1;
  const uint64_t failures_before = trigger_failures_;
  const Status fired =
      triggers_.fire(trigger, recorder_->subjects(),
                     [pending](const std::vector<std::string>& files) { pending->add(files, {}); });
  if (!fired) pending->add({}, std::vector(1, fired.error().message));
  Outcome outcome = co_await pending->wait();
  if (trigger_failures_ != failures_before) outcome.errors.push_back(last_trigger_failure_);
  co_return outcome;
}

triggers::Actions Daemon::trigger_actions() {
  return {
      .dump =
          [this](const std::string& sink, const std::string& instance, const std::string& reason,
                 triggers::FilesDone done) {
            const auto report = [this, done = std::move(done)](const sinks::DumpResult& result) {
              for (const std::string& error : result.errors)
                note_trigger_failure("a trigger's dump failed: " + error);
              done(result.files);
            };
            if (stopping_ || !recorder_->knows(instance)) return dump_ring(sink, {reason, instance}, report);
            ++dumps_catching_up_;
            io::spawn(dump_when_caught_up(sink, {reason, instance}, report));
          },
      .start =
          [this](const std::string& policy, const std::string& instance) {
            const auto started = recorder_->start(policy, instance, nullptr);
            if (!started)
              note_trigger_failure("a trigger could not start a policy: " + started.error().message);
          },
  };
}

DaemonStatus Daemon::status() const {
  DaemonStatus status{config_status_, list_processes(*processes_), recorder_->list(), {}, triggers_.status()};
  // Command lines may hold what a policy redacts. `ps` shows them.
  for (ProcessRow& row : status.processes.processes) {
    row.command_line = nettrace::Redactor::redact_command_line(row.command_line);
  }
  for (const auto& [name, entry] : sinks_.entries()) {
    status.sinks.push_back({name, std::string(config::type_name(entry.settings)), sinks_.tally(name),
                            entry.sink->queued_bytes(),
                            is_ring(entry) ? std::optional(sinks::ring_spans(*entry.sink)) : std::nullopt});
  }
  return status;
}

void Daemon::publish_stats() {
  sinks::DaemonStats stats{.labels = recorder_->config().labels,
                           .reload_successes = config_status_.reloads,
                           .reload_failures = config_status_.failed_reloads,
                           .last_reload_succeeded = config_status_.errors.empty()};
  for (const ProcessPtr& process : processes_->processes()) {
    ++stats.processes;
    stats.sessions += static_cast<uint64_t>(process->open_sessions());
  }
  for (const auto& [policy, process, status] : recorder_->list()) {
    const ProcessFacts& facts = process->facts();
    stats.recordings.push_back({policy, facts.pid, facts.instance, facts.name, status.totals.events,
                                status.totals.bytes, status.totals.lost});
  }
  bool is_pushed = false;
  for (const auto& [name, entry] : sinks_.entries()) {
    stats.sinks.push_back({name, sinks_.tally(name), entry.sink->queued_bytes()});
    is_pushed = is_pushed || std::holds_alternative<config::OtlpSink>(entry.settings.settings);
  }
  for (const triggers::TriggerStatus& trigger : triggers_.status()) {
    stats.triggers.push_back({trigger.name, trigger.fired, trigger.suppressed});
  }
  metrics_->publish(std::move(stats));
  stats_alarm_.set(is_pushed && !stopping_ ? monotonic_now() + stats_interval : never);
}

}  // namespace ep::daemon
