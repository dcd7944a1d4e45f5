#include "daemon/service/operations.hpp"

namespace ep::daemon {
namespace {

// `dump` and `fire` wait this long, because the events from just before the command have not yet arrived.
constexpr Nanos wait_for_latest_events = 2 * arrival_delay + 50 * millisecond;
constexpr const char* is_stopping = "the daemon is stopping";

Outcome refusal(std::string message) {
  return {.errors = {std::move(message)}};
}

void add_part(Outcome& outcome, const std::vector<std::string>& files,
              const std::vector<std::string>& errors) {
  outcome.files.insert(outcome.files.end(), files.begin(), files.end());
  outcome.errors.insert(outcome.errors.end(), errors.begin(), errors.end());
}

io::Task<Outcome> outcome_of(io::Gather<sinks::DumpResult>& parts) {
  const std::vector<sinks::DumpResult> results = co_await parts.results();
  Outcome outcome;
  for (const sinks::DumpResult& result : results) add_part(outcome, result.files, result.errors);
  co_return outcome;
}

}  // namespace

io::Task<Result<Operations::Reloaded>> Operations::reload() {
  co_await reloader_.reload(true);
  if (service_.stopping()) co_return Error{is_stopping};
  co_return Reloaded{reloader_.status(), reloader_.summary()};
}

Status Operations::tail(std::vector<std::string> policies, sinks::TailSettings settings) {
  if (service_.stopping()) return Error{is_stopping};
  for (const std::string& policy : policies) {
    if (!config().policies.contains(policy)) return fail("there is no policy named '{}'", policy);
  }
  return service_.tails.add(std::move(policies), std::move(settings));
}

io::Task<Outcome> Operations::start(std::string policy, bool wait) {
  io::Gather<Recorder::RunResult> runs;
  std::function<Recorder::RunEnded()> when_ended;
  if (wait) when_ended = [&] { return runs.add(); };
  const auto started = service_.recorder.start(policy, "", when_ended);
  if (!started) co_return refusal(started.error().message);
  Outcome outcome;
  for (const ProcessPtr& process : *started) outcome.started.push_back(describe(*process));
  const std::vector<Recorder::RunResult> results = co_await runs.results();
  for (const Recorder::RunResult& run : results) {
    const bool has_failed = run.status.state == RecordingState::failed;
    add_part(outcome, run.files, has_failed ? run.status.warnings : std::vector<std::string>());
  }
  co_return outcome;
}

io::Task<Outcome> Operations::dump(std::string sink) {
  if (service_.stopping()) co_return refusal(is_stopping);
  std::vector<std::string> names;
  for (const auto& [name, entry] : service_.sinks.entries()) {
    if (entry.is_ring()) names.push_back(name);
  }
  if (!sink.empty()) names = std::vector(1, sink);
  if (names.empty()) co_return refusal("there is no ring sink to dump");
  io::Gather<sinks::DumpResult> dumps;
  for (const std::string& name : names) {
    service_.dumper.dump_at(monotonic_now() + wait_for_latest_events, name, "",
                            "asked for with the dump command", dumps.add());
  }
  Outcome outcome = co_await outcome_of(dumps);
  co_return outcome;
}

io::Task<Outcome> Operations::fire(std::string trigger) {
  co_await io::sleep_for(wait_for_latest_events);
  if (service_.stopping()) co_return refusal(is_stopping);
  io::Gather<sinks::DumpResult> orders;
  const Status fired = service_.triggers.fire(trigger, [&] { return orders.add(); });
  if (!fired) co_return refusal(fired.error().message);
  Outcome outcome = co_await outcome_of(orders);
  co_return outcome;
}

}  // namespace ep::daemon
