#include "daemon/triggers/engine.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "base/text.hpp"
#include "config/names.hpp"
#include "daemon/triggers/watch.hpp"

namespace ep::triggers {
namespace {

// A trigger that is removed and put back keeps its limits, for at least this long.
constexpr Nanos removed_trigger_memory = 24 * hour;

constexpr const char* abnormal_exit_reason =
    "the process ended abnormally; its last 100 ms of events, usually with the fatal exception, were lost";

bool bears_on(const config::Trigger& trigger, const nettrace::Batch& batch) {
  // A metric's watch must see gaps, so that it does not measure a pause across one.
  if (!batch.gaps.empty() && std::holds_alternative<config::MetricCondition>(trigger.when)) return true;
  return std::ranges::any_of(batch.block.used_types,
                             [&](uint32_t id) { return concerns(trigger, *batch.block.types->at(id)); });
}

}  // namespace

void Engine::configure(const config::Config& config) {
  const Timestamp now = monotonic_now();
  for (auto& [name, record] : records_) {
    if (!record.trigger || config.triggers.contains(name)) continue;
    record.trigger.reset();
    record.removed_at = now;
  }
  std::erase_if(records_, [&](const auto& named) {
    return !named.second.trigger && now - named.second.removed_at > removed_trigger_memory;
  });
  for (const auto& [name, trigger] : config.triggers) {
    Record& record = records_[name];
    record.status.name = name;
    if (!record.trigger || *record.trigger != trigger)
      record.trigger = std::make_shared<config::Trigger>(trigger);
  }
  large_snapshots_.clear();
  for (const auto& [name, policy] : config.policies) {
    if (policy.takes_large_snapshot()) large_snapshots_.insert(name);
  }
}

Engine::Record* Engine::find(const std::string& name) {
  const auto found = records_.find(name);
  return found != records_.end() && found->second.trigger ? &found->second : nullptr;
}

void Engine::observe(const Subject& subject, const nettrace::OriginPtr& origin,
                     const nettrace::BatchPtr& batch) {
  std::vector<TriggerPtr> concerned;
  for (const std::string& name : subject.triggers) {
    const Record* record = find(name);
    if (record != nullptr && bears_on(*record->trigger, *batch)) concerned.push_back(record->trigger);
  }
  if (concerned.empty()) return;
  if (!detector_) detector_ = std::make_unique<Detector>(has_orders_);
  if (detector_->examine(subject, concerned, origin, batch)) return;
  for (const TriggerPtr& trigger : concerned) {
    TriggerStatus& status = records_.at(trigger->name).status;
    if (status.unexamined == 0 && batch->block.events > 0) {
      log::warning("trigger {}: {} (pid {}) sends events faster than they can be tested; some are skipped",
                   trigger->name, subject.name, subject.pid);
    }
    status.unexamined += batch->block.events;
  }
}

void Engine::recording_ended(const nettrace::OriginPtr& origin) {
  if (detector_) detector_->recording_ended(origin);
}

Orders Engine::take_orders() {
  Orders orders;
  for (const Trip& trip : detector_ ? detector_->take_trips() : std::vector<Trip>())
    add_within_limits(trip, orders);
  return orders;
}

Orders Engine::take_last_orders() {
  if (detector_) detector_->wait_until_idle(200 * millisecond);
  return take_orders();
}

Orders Engine::process_ended(const Subject& subject, bool abnormal) {
  std::erase_if(snapshot_times_, [&](const auto& entry) { return entry.first.second == subject.instance; });
  Orders orders;
  for (const std::string& name : subject.triggers) {
    const Record* record = find(name);
    if (abnormal && record != nullptr && std::holds_alternative<config::AbnormalExit>(record->trigger->when))
      add_within_limits({name, subject, abnormal_exit_reason, 1}, orders);
  }
  return orders;
}

template <typename Condition>
const Condition* Engine::condition_of(const std::string& name) {
  const Record* record = find(name);
  return record == nullptr ? nullptr : std::get_if<Condition>(&record->trigger->when);
}

Orders Engine::symptom_shown(const Subject& subject, config::Symptom symptom) {
  Orders orders;
  for (const std::string& name : subject.triggers) {
    const auto* condition = condition_of<config::SymptomCondition>(name);
    if (condition != nullptr && std::ranges::count(condition->any_of, symptom) > 0)
      add_within_limits({name, subject, fmt::format("the symptom {} showed", to_text(symptom)), 1}, orders);
  }
  return orders;
}

Orders Engine::finding_made(const Subject& subject, const daemon::LiveFinding& finding) {
  const std::vector<std::string> kinds = finding.all_kinds();
  Orders orders;
  for (const std::string& name : subject.triggers) {
    const auto* condition = condition_of<config::FindingCondition>(name);
    if (condition == nullptr) continue;
    const auto kind = std::ranges::find_first_of(
        kinds, condition->kinds, [](const auto& text, const auto& glob) { return glob_match(glob, text); });
    if (kind != kinds.end()) add_within_limits({name, subject, finding.text, 1}, orders, *kind);
  }
  for (Order& order : orders) order.finding = finding;
  return orders;
}

Result<Orders> Engine::fire(const std::string& name, const std::vector<Subject>& subjects) {
  Record* record = find(name);
  if (record == nullptr) return fail("there is no trigger '{}'", name);
  Orders orders;
  for (const Subject& subject : subjects) {
    if (std::ranges::count(subject.triggers, name) > 0)
      orders.push_back(count_firing(*record, subject, "fired by hand"));
  }
  if (orders.empty()) return fail("the trigger '{}' matches no running process", name);
  return orders;
}

void Engine::add_within_limits(const Trip& trip, Orders& orders, std::string_view topic) {
  Record* record = find(trip.trigger);
  if (record == nullptr) return;
  uint64_t left = trip.count;
  const Timestamp now = monotonic_now();
  for (; left > 0 && record->limiter.allow(*record->trigger, trip.subject.instance, now, topic); --left) {
    orders.push_back(count_firing(*record, trip.subject, trip.reason));
    orders.back().too_soon = snapshots_in_cooldown(orders.back(), now);
  }
  record->status.suppressed += left;
}

// Each trigger and each kind of finding has a cooldown of its own, so together they could stop an app again
// and again. The snapshots that are not in the result count as started.
std::vector<std::string> Engine::snapshots_in_cooldown(const Order& order, Timestamp now) {
  std::vector<std::string> too_soon;
  for (const std::string& policy : order.trigger->start) {
    if (!large_snapshots_.contains(policy)) continue;
    const auto [last, is_first] = snapshot_times_.try_emplace({policy, order.subject.instance}, now);
    if (!is_first && now - last->second < order.trigger->cooldown) {
      too_soon.push_back(policy);
    } else {
      last->second = now;
    }
  }
  return too_soon;
}

Order Engine::count_firing(Record& record, const Subject& subject, const std::string& reason) {
  record.status.last = Firing{utc_now(), subject.pid, subject.instance, subject.name, reason, {}};
  return {record.trigger, subject, reason, ++record.status.fired};
}

void Engine::note_files(const Order& order, const std::vector<std::string>& files) {
  Record* record = find(order.trigger->name);
  if (record != nullptr && record->status.fired == order.number && record->status.last)
    record->status.last->files = files;
}

std::vector<TriggerStatus> Engine::status() const {
  std::vector<TriggerStatus> all;
  for (const auto& [name, record] : records_) {
    if (record.trigger) all.push_back(record.status);
  }
  return all;
}

}  // namespace ep::triggers
