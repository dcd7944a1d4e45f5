#include "daemon/service/trigger_runner.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace ep::daemon {
namespace {

// A dump waits at least this long for the event to reach the ring. The ring may be fed by another session
// than the one that tripped the trigger, and each session flushes every 100 ms on its own timer.
constexpr Nanos ring_lag = 300 * millisecond;

}  // namespace

TriggerRunner::TriggerRunner(Recorder& recorder, RingDumper& dumper)
    : recorder_(recorder),
      dumper_(dumper),
      engine_([this] { io::post([this] { carry_out(engine_.take_orders()); }); }) {}

void TriggerRunner::configure(const config::Config& config) {
  engine_.configure(config);
  notifier_.configure(config);
  settings_ = config.triggers;
  labels_ = config.labels;
  for (const auto& [instance, watched] : processes_) process_found(ProcessPtr(watched.process));
}

triggers::Subject TriggerRunner::subject_of(const ProcessFacts& facts) const {
  triggers::Subject subject{facts.instance, facts.name, facts.pid, {}, facts.pod};
  for (const auto& [name, trigger] : settings_) {
    if (matches(trigger.match, facts, labels_)) subject.triggers.push_back(name);
  }
  return subject;
}

void TriggerRunner::process_found(const ProcessPtr& process) {
  processes_[process->facts().instance] = {process, subject_of(process->facts())};
}

void TriggerRunner::process_ended(const ProcessPtr& process) {
  const std::string& instance = process->facts().instance;
  const auto watched = processes_.find(instance);
  if (watched == processes_.end() || watched->second.process != process) return;
  carry_out(engine_.process_ended(watched->second.subject, process->vanished()));
  dumper_.process_ended(instance);
  processes_.erase(watched);
}

void TriggerRunner::observe(const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch) {
  const auto watched = processes_.find(origin->process.instance);
  if (watched != processes_.end()) engine_.observe(watched->second.subject, origin, batch);
}

void TriggerRunner::symptom_shown(const std::string& instance, config::Symptom symptom) {
  const auto watched = processes_.find(instance);
  if (watched != processes_.end() && !watched->second.process->gone())
    carry_out(engine_.symptom_shown(watched->second.subject, symptom));
}

void TriggerRunner::finding_made(const ProcessFacts& process, const LiveFinding& finding) {
  carry_out(engine_.finding_made(subject_of(process), finding));
}

bool TriggerRunner::awaits_findings(const ProcessFacts& process) const {
  return std::ranges::any_of(subject_of(process).triggers, [&](const std::string& name) {
    return std::holds_alternative<config::FindingCondition>(settings_.at(name).when);
  });
}

std::vector<TriggerRow> TriggerRunner::status() const {
  std::vector<TriggerRow> rows;
  for (const triggers::TriggerStatus& trigger : engine_.status())
    rows.push_back({trigger, notifier_.tally(trigger.name)});
  return rows;
}

Status TriggerRunner::fire(const std::string& name, const std::function<Done()>& when_done) {
  std::vector<triggers::Subject> subjects;
  for (const auto& [instance, watched] : processes_) {
    if (!watched.process->gone()) subjects.push_back(watched.subject);
  }
  const Result<triggers::Orders> orders = engine_.fire(name, subjects);
  if (!orders) return orders.error();
  for (const triggers::Order& order : *orders) carry_out(order, when_done());
  return {};
}

void TriggerRunner::carry_out(const triggers::Orders& orders) {
  for (const triggers::Order& order : orders) carry_out(order, [](const sinks::DumpResult&) {});
}

// Gives the errors.
std::vector<std::string> TriggerRunner::start_policies(const triggers::Order& order) {
  std::vector<std::string> errors;
  // The finding of a crash comes after the process has ended.
  if (order.finding && !recorder_.knows(order.subject.instance)) return errors;
  for (const std::string& policy : order.trigger->start) {
    if (std::ranges::count(order.too_soon, policy) > 0) {
      log::info("trigger {}: policy {} is not started, as it has paused the app within the cooldown",
                order.trigger->name, policy);
      continue;
    }
    const auto started = recorder_.start(policy, order.subject.instance, nullptr);
    if (!started) errors.push_back("a trigger could not start a policy: " + started.error().message);
  }
  return errors;
}

void TriggerRunner::carry_out(const triggers::Order& order, const Done& done) {
  const config::Trigger& trigger = *order.trigger;
  const triggers::Subject& subject = order.subject;
  log::info("trigger {} fired on {} (pid {}): {}", trigger.name, subject.name, subject.pid, order.reason);
  const std::vector<std::string> errors = start_policies(order);
  const auto finish = [this, order, errors, done](const sinks::DumpResult& dumped) {
    sinks::DumpResult result{dumped.files, errors};
    for (const std::string& error : dumped.errors)
      result.errors.push_back("a trigger's dump failed: " + error);
    for (const std::string& error : result.errors) log::warning("{}", error);
    if (result.files.empty() && !order.trigger->dump.empty())
      log::warning("trigger {}: its ring gave no file for the process", order.trigger->name);
    engine_.note_files(order, result.files);
    notifier_.send(order, result.files);
    done(std::move(result));
  };
  if (trigger.dump.empty()) return finish({});
  dumper_.dump_at(monotonic_now() + std::max(trigger.after, ring_lag), trigger.dump, subject.instance,
                  fmt::format("trigger {}: {}", trigger.name, order.reason), finish);
}

}  // namespace ep::daemon
