#include "daemon/service/recorder.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "daemon/sources/sampling/sampling_group.hpp"
#include "daemon/sources/snapshots/thread_snapshot.hpp"

namespace ep::daemon {
namespace {

using Action = Decision::Action;

constexpr Nanos longest_wait_before_dump = second;
constexpr Nanos retry_interval = 5 * second;

std::string left_alone_warning() {
  return fmt::format(
      "it is left alone for {}: it keeps dying within {} of being attached to, and tracing may be the cause",
      format_duration(CrashGuard::pause), format_duration(CrashGuard::just_after));
}

std::vector<std::string> crash_report_folders(const config::Discovery& discovery) {
  return discovery.crash_reports.value_or(discovery.directories);
}

}  // namespace

Recorder::Recorder(SinkSet& sinks, StateDirectory* state, Handlers handlers, Recording::PlanInputs plan)
    : sinks_(sinks), handlers_(std::move(handlers)), plan_(std::move(plan)), runs_(state) {}

void Recorder::configure(const config::Config& config, bool is_reload) {
  config_ = config;
  for (const std::string& name : runs_.configure(config_.policies)) {
    if (!is_reload || config_.policies.at(name).start != config::Start::reload) continue;
    for (const auto& [instance, tracked] : processes_) runs_.request({name, instance});
  }
  for (const auto& [instance, tracked] : processes_) {
    runs_.recall(instance);
    tracked->attachment->exit_inquiry->set_folders(crash_report_folders(config_.discovery));
  }
  for (const auto& [key, entry] : entries_) {
    const auto policy = config_.policies.find(key.policy);
    if (entry.running && policy != config_.policies.end() && policy->second == entry.recording->policy())
      entry.recording->outputs().set_destinations(sinks_.destinations(policy->second), config_.labels);
  }
  reconcile_now();
  close_unused_sinks();
}

void Recorder::close_unused_sinks() {
  if (!sinks_.has_retired()) return;
  std::set<SinkPtr> in_use;
  for (const RecordingPtr& recording : unfinished_) {
    for (const Destination& destination : recording->outputs().destinations())
      in_use.insert(destination.sink);
  }
  sinks_.close_retired_except(in_use);
}

void Recorder::process_found(const ProcessPtr& process) {
  const ProcessFacts& facts = process->facts();
  if (!knows(facts.instance)) {
    processes_[facts.instance] = std::make_shared<Tracked>(process);
    log::info("found {}, .NET {}, instance {}", process->label(), facts.version, facts.instance);
    runs_.recall(facts.instance);
  }
  Tracked& tracked = *processes_.at(facts.instance);
  tracked.attachment->exit_inquiry->set_folders(crash_report_folders(config_.discovery));
  if (tracked.left_alone_until == 0) {
    tracked.left_alone_until = crash_guard_.left_alone_until(facts, monotonic_now());
    if (tracked.left_alone_until != 0) log::warning("{}: {}", process->label(), left_alone_warning());
  }
  reconcile_now();
}

void Recorder::sweep(const ProcessPtr& process) {
  const AttachmentPtr& attachment = processes_.at(process->facts().instance)->attachment;
  attachment->orphans.sweep(attachment);
}

void Recorder::process_gone(const ProcessPtr& process) {
  const std::string& instance = process->facts().instance;
  const auto found = processes_.find(instance);
  if (found == processes_.end()) return;
  const std::shared_ptr<Tracked> tracked = found->second;
  processes_.erase(found);
  tracked->exit_watch.abort();
  // A process that was never traced gets only the line that says it was found.
  if (tracked->attached_at != 0)
    log::info("{} has {}", process->label(), process->vanished() ? "ended abnormally" : "ended");
  if (tracked->attached_at != 0)
    crash_guard_.ended(process->facts(), tracked->attached_at, monotonic_now(), process->vanished());
  runs_.process_gone(instance);
  if (tracked->unfinished == 0 && handlers_.process_ended) handlers_.process_ended(process);
  // reconcile_now() normally removes the entries and stops their recordings, but it does nothing at shutdown.
  if (stopping_) std::erase_if(entries_, [&](const auto& entry) { return entry.first.instance == instance; });
  reconcile_now();
}

void Recorder::reconcile_now() {
  if (stopping_) return;
  const Timestamp now = monotonic_now();
  Timestamp next = never;
  std::vector<const ProcessFacts*> facts;
  for (const auto& [instance, tracked] : processes_) {
    if (tracked->left_alone_until > now) {
      next = std::min(next, tracked->left_alone_until);
      continue;
    }
    tracked->left_alone_until = 0;
    facts.push_back(&tracked->process()->facts());
  }
  const std::map<RecordingKey, Decision> decisions = reconcile(config_, facts, runs_.book(), now);
  alarm_.set(now + retry_interval);  // a retry, in case an exception ends this function early

  // Recordings are started before others are stopped, because each stop keeps a runtime busy for up to 100
  // ms.
  std::vector<RecordingPtr> to_stop;
  for (const auto& [key, decision] : decisions) {
    Entry& entry = entries_[key];
    const bool wanted = decision.action == Action::record || decision.action == Action::begin_run;
    const bool is_current = entry.recording && entry.recording->policy() == config_.policies.at(key.policy);
    if (entry.running && !(decision.action == Action::record && is_current)) {
      to_stop.push_back(entry.recording);
      entry.running = false;
    }
    if (!is_current) entry.recording.reset();
    if (decision.action == Action::begin_run) runs_.begin_run(key, now);
    if (wanted && !entry.running) begin(key, entry);
    entry.action = decision.action;
    next = std::min(next, decision.until);
  }
  std::erase_if(entries_, [&](const auto& entry) {
    if (decisions.contains(entry.first)) return false;
    if (entry.second.running) to_stop.push_back(entry.second.recording);
    return true;
  });
  for (const RecordingPtr& recording : to_stop) recording->stop();
  for (const auto& [instance, tracked] : processes_) watch_for_exit(*tracked);
  alarm_.set(next);
}

void Recorder::watch_for_exit(Tracked& tracked) {
  const auto fires_on_exit = [&](const auto& named) {
    return std::holds_alternative<config::AbnormalExit>(named.second.when) &&
           matches(named.second.match, tracked.process()->facts(), config_.labels);
  };
  tracked.exit_watch.set_wanted(!stopping_ && tracked.attached_at != 0 &&
                                std::ranges::any_of(config_.triggers, fires_on_exit));
}

io::Task<> Recorder::catch_up(std::string instance) {
  const auto is_chosen = [&](const RecordingPtr& recording) {
    return instance.empty() || recording->process()->facts().instance == instance;
  };
  bool has_sampler = false;
  for (const RecordingPtr& recording : unfinished_) {
    if (is_chosen(recording) && recording->hurry_sampler()) has_sampler = true;
  }
  if (has_sampler) co_await io::sleep_for(time_to_name_samples);
  std::vector<std::shared_ptr<NameTracker>> trackers;
  for (const auto& [known, tracked] : processes_) {
    const auto names = tracked->attachment->names.lock();
    if (names && (instance.empty() || known == instance)) trackers.push_back(names);
  }
  for (const auto& names : trackers) names->hurry();
  const Timestamp deadline = monotonic_now() + longest_wait_before_dump;
  for (const auto& names : trackers) co_await names->wait_for_snapshots(deadline);
  for (const RecordingPtr& recording : unfinished_) {
    if (is_chosen(recording)) recording->hurry();
  }
}

void Recorder::begin(const RecordingKey& key, Entry& entry) {
  const std::shared_ptr<Tracked> tracked = processes_.at(key.instance);
  const config::Policy& policy = config_.policies.at(key.policy);
  const auto recording = std::make_shared<Recording>(tracked->attachment, policy, plan_);
  const auto waiters = std::make_shared<std::vector<RunEnded>>();
  recording->outputs().set_destinations(sinks_.destinations(policy), config_.labels);
  const auto files_whole = [recording, waiters](const std::vector<std::string>& files) {
    for (const RunEnded& ended : std::exchange(*waiters, {})) ended({recording->status(), files});
  };
  launch(recording, tracked,
         {.batch = handlers_.batch, .origin_ended = handlers_.origin_ended, .files_whole = files_whole});
  entry = {.recording = recording, .waiters = waiters, .running = true};
}

void Recorder::launch(const RecordingPtr& recording, const std::shared_ptr<Tracked>& tracked,
                      Recording::Handlers handlers) {
  log::info("policy {} on {}: starting", recording->policy().name, tracked->process()->label());
  // No trigger can use a heap snapshot or a core, and their batches would fill the triggers' queue.
  if (recording->policy().takes_large_snapshot()) handlers.batch = nullptr;
  handlers.finished = [this, recording, tracked] { recording_finished(recording, tracked); };
  recording->start(std::move(handlers));
  // The recording is counted only after it has started, so that shutdown does not wait for one whose start
  // threw.
  if (tracked->attached_at == 0) tracked->attached_at = monotonic_now();
  ++tracked->unfinished;
  unfinished_.insert(recording);
}

Status Recorder::run_once(const config::Policy& policy, const std::string& instance,
                          decltype(Handlers::batch) batch, RunEnded ended,
                          std::vector<Destination> destinations) {
  if (stopping_) return fail("eventpiped is stopping");
  const auto tracked = processes_.find(instance);
  if (tracked == processes_.end()) return fail("it has ended");
  if (tracked->second->left_alone_until > monotonic_now()) return Error{left_alone_warning()};
  const auto recording = std::make_shared<Recording>(tracked->second->attachment, policy, plan_);
  const auto files_whole = [recording, tell = std::move(ended)](const std::vector<std::string>& files) {
    tell({recording->status(), files});
  };
  recording->outputs().set_destinations(std::move(destinations), config_.labels);
  launch(recording, tracked->second, {.batch = std::move(batch), .files_whole = files_whole});
  return {};
}

RecordingPtr Recorder::find_unfinished(const std::string& policy) const {
  const auto found = std::ranges::find_if(
      unfinished_, [&](const RecordingPtr& one) { return one->policy().name == policy; });
  return found == unfinished_.end() ? nullptr : *found;
}

void Recorder::recording_finished(const RecordingPtr& recording, const std::shared_ptr<Tracked>& tracked) {
  const ProcessPtr& process = tracked->process();
  const std::string& name = recording->policy().name;
  const Pipeline::Totals totals = recording->status().totals;
  const Nanos missed = *std::ranges::max_element(totals.missed);
  log::info("policy {} on {}: ended with {} events, {} lost{}", name, process->label(), totals.events,
            totals.all_lost(), missed > 0 ? fmt::format(", and gaps of {}", format_duration(missed)) : "");
  // A recording that ended because it failed is started again at the next reconcile. A snapshot is not.
  const auto entry = entries_.find({name, process->facts().instance});
  if (entry != entries_.end() && entry->second.recording == recording && entry->second.running &&
      !stopping_) {
    entry->second.running = false;
    const bool is_snapshot = recording->policy().snapshot.has_value();
    if (is_snapshot) runs_.finish_run(entry->first);
    alarm_.set_no_later_than(monotonic_now() + (is_snapshot ? 0 : retry_interval));
  }
  const auto known = processes_.find(process->facts().instance);
  const bool is_forgotten = known == processes_.end() || known->second != tracked;
  if (--tracked->unfinished == 0 && is_forgotten && handlers_.process_ended) handlers_.process_ended(process);
  unfinished_.erase(recording);
  close_unused_sinks();
  finished_.notify();
}

Result<std::vector<ProcessPtr>> Recorder::start(const std::string& name, const std::string& instance,
                                                const std::function<RunEnded()>& when_ended) {
  if (stopping_) return fail("the daemon is stopping");
  const auto policy = config_.policies.find(name);
  if (policy == config_.policies.end()) return fail("there is no policy named '{}'", name);
  if (!policy->second.enabled) return fail("policy {} has enabled: false", name);
  if (when_ended && !policy->second.duration && !policy->second.snapshot)
    return fail("policy {} has no duration, so --wait would never return", name);

  const bool is_series = is_snapshot_series(policy->second);
  std::vector<ProcessPtr> chosen;
  for (const auto& [known, tracked] : processes_) {
    if ((!instance.empty() && known != instance) || tracked->left_alone_until > monotonic_now()) continue;
    if (tracked->process()->gone() ||
        !matches(policy->second.match, tracked->process()->facts(), config_.labels))
      continue;
    const RecordingKey key{name, known};
    runs_.request(key);
    const Entry& entry = entries_[key];
    // A snapshot that is waited for gets a recording of its own, so that its file can be closed.
    if (!entry.running || (is_series && when_ended && entry.waiters->empty())) runs_.forget_run(key);
    chosen.push_back(tracked->process());
  }
  if (chosen.empty()) return fail("policy {} matches no running process", name);
  reconcile_now();
  for (const ProcessPtr& process : chosen) {
    const Entry& entry = entries_.at({name, process->facts().instance});
    if (when_ended) entry.waiters->push_back(when_ended());
    if (is_series && entry.running) entry.recording->take_snapshot_now(when_ended != nullptr);
  }
  return chosen;
}

io::Task<> Recorder::stop_all(Timestamp deadline) {
  stopping_ = true;
  for (const auto& [instance, tracked] : processes_) watch_for_exit(*tracked);
  for (const RecordingPtr& recording : unfinished_) recording->stop();
  while (!unfinished_.empty() && monotonic_now() < deadline) co_await finished_.wait(deadline);
  for (const RecordingPtr& recording : unfinished_) recording->abort();
  deadline += 500 * millisecond;
  while (!unfinished_.empty() && monotonic_now() < deadline) co_await finished_.wait(deadline);
  const auto still_running = processes_;
  for (const auto& entry : still_running)
    co_await entry.second->process()->wait_for_sessions_to_end(deadline);
  if (!runs_.book().runs.empty()) runs_.save();
}

std::vector<Recorder::Listed> Recorder::list() const {
  std::vector<Listed> all;
  for (const auto& [key, entry] : entries_) {
    RecordingStatus status =
        entry.recording ? entry.recording->status() : RecordingStatus{.started = runs_.started(key)};
    if (!entry.running && (!entry.recording || status.state == RecordingState::done))
      status.state = entry.action == Action::done ? RecordingState::done : RecordingState::waiting;
    all.push_back({key.policy, processes_.at(key.instance)->process(), std::move(status)});
  }
  for (const auto& [instance, tracked] : processes_) {
    if (tracked->left_alone_until == 0) continue;
    for (const auto& [key, decision] :
         reconcile(config_, {&tracked->process()->facts()}, runs_.book(), monotonic_now()))
      all.push_back({key.policy, tracked->process(), {.warnings = {left_alone_warning()}}});
  }
  return all;
}

std::vector<std::string> Recorder::warnings(const std::string& instance) const {
  const auto tracked = processes_.find(instance);
  if (tracked == processes_.end()) return {};
  std::vector<std::string> all = tracked->second->attachment->room->warnings();
  for (std::string& warning : tracked->second->attachment->exit_inquiry->warnings())
    all.push_back(std::move(warning));
  if (tracked->second->left_alone_until != 0) all.push_back(left_alone_warning());
  return all;
}

}  // namespace ep::daemon
