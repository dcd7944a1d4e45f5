#include "daemon/service/recorder.hpp"

#include <algorithm>

#include "base/log.hpp"

namespace ep::daemon {
namespace {

using Action = Decision::Action;

// Runs are remembered for processes that have not been found yet, as a paused one may answer much later.
constexpr size_t max_stored_runs = 4096;
constexpr Nanos longest_wait_before_dump = second;
constexpr Nanos exit_watch_retry = 5 * second;

}  // namespace

Recorder::Recorder(SinkSet& sinks, triggers::Engine& triggers, StateDirectory* state)
    : sinks_(sinks),
      triggers_(triggers),
      state_(state),
      stored_runs_(state != nullptr ? state->read_runs() : std::vector<StoredRun>()),
      alarm_([this] { reconcile_now(); }),
      save_alarm_([this] { save_runs(); }) {}

void Recorder::forget_changed_runs(const config::Config& next, bool is_reload) {
  const auto is_unchanged = [&](const std::string& name) {
    const auto before = config_.policies.find(name);
    const auto after = next.policies.find(name);
    return before != config_.policies.end() && after != next.policies.end() &&
           before->second == after->second;
  };
  std::erase_if(book_.requests, [&](const RecordingKey& key) { return !is_unchanged(key.policy); });
  if (std::erase_if(book_.runs, [&](const auto& run) { return !is_unchanged(run.first.policy); }) > 0)
    save_alarm_.set(0);
  for (const auto& [name, policy] : next.policies) {
    if (!is_reload || policy.start != config::Start::reload || is_unchanged(name)) continue;
    for (const auto& [instance, tracked] : processes_) book_.requests.insert({name, instance});
  }
}

void Recorder::configure(const config::Config& config, bool is_reload) {
  forget_changed_runs(config, is_reload);
  config_ = config;
  for (const auto& [instance, tracked] : processes_) update_subject(*tracked);
  for (const auto& [key, entry] : entries_) {
    const auto policy = config_.policies.find(key.policy);
    if (entry.running && policy != config_.policies.end() && policy->second == entry.recording->policy()) {
      entry.recording->set_outputs(sinks_.destinations(policy->second), config_.labels);
    }
  }
  reconcile_now();
  sinks_.close_unused();
}

void Recorder::update_subject(Tracked& tracked) const {
  const ProcessFacts& facts = tracked.process->facts();
  tracked.subject = {facts.instance, facts.name, facts.pid, {}};
  for (const auto& [name, trigger] : config_.triggers) {
    if (matches(trigger.match, facts, config_.labels)) tracked.subject.triggers.push_back(name);
  }
}

void Recorder::process_found(const ProcessPtr& process) {
  const ProcessFacts& facts = process->facts();
  std::shared_ptr<Tracked>& tracked = processes_[facts.instance];
  if (!tracked) {
    tracked = std::make_shared<Tracked>(Tracked{.process = process});
    log::info("found {}, .NET {}, instance {}", process->label(), facts.version, facts.instance);
  }
  if (tracked->left_alone_until == 0) {
    tracked->left_alone_until = crash_guard_.left_alone_until(facts, monotonic_now());
    if (tracked->left_alone_until != 0) {
      process->warnings.push_back(
          fmt::format("it is left alone for {}: it keeps dying within {} of being attached to, and tracing "
                      "may be the cause",
                      format_duration(CrashGuard::pause), format_duration(CrashGuard::just_after)));
      log::warning("{}: {}", process->label(), process->warnings.back());
    }
  }
  update_subject(*tracked);
  reconcile_now();
}

void Recorder::process_gone(const ProcessPtr& process) {
  const std::string& instance = process->facts().instance;
  const auto found = processes_.find(instance);
  if (found == processes_.end()) return;
  const std::shared_ptr<Tracked> tracked = found->second;
  processes_.erase(found);
  if (tracked->exit_watch) tracked->exit_watch->abort();
  log::info("{} has {}", process->label(), process->vanished() ? "ended abnormally" : "ended");
  if (tracked->attached_at != 0) {
    crash_guard_.ended(process->facts(), tracked->attached_at, monotonic_now(), process->vanished());
  }
  std::erase_if(book_.requests, [&](const RecordingKey& key) { return key.instance == instance; });
  // One that merely lost touch with us comes back with the same cookie, and its runs must still count.
  std::erase_if(book_.runs, [&](const auto& run) {
    if (run.first.instance != instance) return false;
    stored_runs_.push_back(stored(run.first, run.second));
    return true;
  });
  if (tracked->unfinished == 0) triggers_.process_ended(tracked->subject, process->vanished());
  // Otherwise reconciling removes them, and stops their recordings.
  if (stopping_) std::erase_if(entries_, [&](const auto& entry) { return entry.first.instance == instance; });
  reconcile_now();
}

StoredRun Recorder::stored(const RecordingKey& key, const Run& run) const {
  return {key.policy, config::fingerprint(config_.policies.at(key.policy)), key.instance,
          run.started + (utc_now() - monotonic_now())};
}

void Recorder::recall_stored_runs() {
  std::erase_if(stored_runs_, [&](const StoredRun& run) {
    const auto policy = config_.policies.find(run.policy);
    if (policy == config_.policies.end() || !processes_.contains(run.instance)) return false;
    if (config::fingerprint(policy->second) == run.fingerprint) {
      book_.runs.emplace(RecordingKey{run.policy, run.instance},
                         Run{run.started - (utc_now() - monotonic_now()), true});
    }
    return true;
  });
  if (stored_runs_.size() > max_stored_runs)
    stored_runs_.erase(stored_runs_.begin(), stored_runs_.end() - max_stored_runs);
}

void Recorder::save_runs() {
  if (state_ == nullptr) return;
  std::vector<StoredRun> runs = stored_runs_;
  for (const auto& [key, run] : book_.runs) runs.push_back(stored(key, run));
  state_->save_runs(runs);
}

void Recorder::reconcile_now() {
  if (stopping_) return;
  recall_stored_runs();
  const Timestamp now = monotonic_now();
  Timestamp next = never;
  std::vector<const ProcessFacts*> facts;
  for (const auto& [instance, tracked] : processes_) {
    if (tracked->left_alone_until > now) {
      next = std::min(next, tracked->left_alone_until);
      continue;
    }
    if (std::exchange(tracked->left_alone_until, 0) != 0) tracked->process->warnings.pop_back();
    facts.push_back(&tracked->process->facts());
  }
  const std::map<RecordingKey, Decision> decisions = reconcile(config_, facts, book_, now);

  // Starts go first: each stop keeps a runtime busy for up to 100 ms.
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
    if (decision.action == Action::begin_run) {
      book_.runs[key] = {now, false};
      save_alarm_.set(0);
    }
    if (wanted && !entry.running) begin(key, entry);
    entry.action = decision.action;
    next = std::min(next, decision.until);
  }
  std::erase_if(entries_, [&](const auto& entry) {
    if (decisions.contains(entry.first)) return false;
    if (entry.second.running) to_stop.push_back(entry.second.recording);
    return true;
  });
  for (const auto& [instance, tracked] : processes_) watch_for_exit(*tracked);
  for (const RecordingPtr& recording : to_stop) recording->stop();
  alarm_.set(next);
}

// A crash shows only in a session that is open, and a recording that is throttled or between runs has none.
void Recorder::watch_for_exit(Tracked& tracked) {
  const auto is_on_exit = [&](const std::string& name) {
    return std::holds_alternative<config::AbnormalExit>(config_.triggers.at(name).when);
  };
  if (stopping_ || tracked.attached_at == 0 || std::ranges::none_of(tracked.subject.triggers, is_on_exit)) {
    if (tracked.exit_watch) std::exchange(tracked.exit_watch, nullptr)->stop();
  } else if ((!tracked.exit_watch || tracked.exit_watch->ended()) && !tracked.process->is_suspected()) {
    tracked.exit_watch = std::make_shared<Session>(tracked.process, empty_session());
    // If it has failed by then, it is opened again.
    tracked.exit_watch->start(
        {.changed = [this] { alarm_.set_no_later_than(monotonic_now() + exit_watch_retry); }});
  }
}

io::Task<> Recorder::catch_up(std::string instance) {
  std::vector<std::shared_ptr<NameTracker>> trackers;
  for (const auto& [known, tracked] : processes_) {
    const auto names = tracked->process->names.lock();
    if (names && (instance.empty() || known == instance)) trackers.push_back(names);
  }
  for (const auto& names : trackers) names->hurry();
  const Timestamp deadline = monotonic_now() + longest_wait_before_dump;
  for (const auto& names : trackers) co_await names->wait_for_snapshots(deadline);
  for (const RecordingPtr& recording : unfinished_) {
    if (instance.empty() || recording->process()->facts().instance == instance) recording->hurry();
  }
}

void Recorder::begin(const RecordingKey& key, Entry& entry) {
  const std::shared_ptr<Tracked> tracked = processes_.at(key.instance);
  const config::Policy& policy = config_.policies.at(key.policy);
  if (tracked->attached_at == 0) tracked->attached_at = monotonic_now();
  ++tracked->unfinished;
  const auto recording = std::make_shared<Recording>(tracked->process, policy);
  entry = {.recording = recording, .waiters = std::make_shared<std::vector<RunEnded>>(), .running = true};
  unfinished_.insert(recording);
  log::info("policy {} on {}: starting", key.policy, tracked->process->label());

  recording->set_outputs(sinks_.destinations(policy), config_.labels);
  recording->start({
      .batch = [this, tracked](
                   const nettrace::OriginPtr& origin,
                   const nettrace::BatchPtr& batch) { triggers_.observe(tracked->subject, origin, batch); },
      .origin_ended = [this](const nettrace::OriginPtr& origin) { triggers_.recording_ended(origin); },
      .finished = [this, recording, tracked] { recording_finished(recording, tracked); },
      .files_whole =
          [recording, waiters = entry.waiters](const std::vector<std::string>& files) {
            for (const RunEnded& ended : std::exchange(*waiters, {})) ended({recording->status(), files});
          },
  });
}

void Recorder::recording_finished(const RecordingPtr& recording, const std::shared_ptr<Tracked>& tracked) {
  const Process& process = *tracked->process;
  const Pipeline::Totals totals = recording->status().totals;
  log::info("policy {} on {}: ended with {} events, {} lost", recording->policy().name, process.label(),
            totals.events, totals.all_lost());
  const auto known = processes_.find(process.facts().instance);
  const bool is_forgotten = known == processes_.end() || known->second != tracked;
  if (--tracked->unfinished == 0 && is_forgotten)
    triggers_.process_ended(tracked->subject, process.vanished());
  unfinished_.erase(recording);
  sinks_.close_unused();
  finished_.notify();
}

Result<std::vector<ProcessPtr>> Recorder::start(const std::string& name, const std::string& instance,
                                                const RunEnded& ended) {
  if (stopping_) return fail("the daemon is stopping");
  const auto policy = config_.policies.find(name);
  if (policy == config_.policies.end()) return fail("there is no policy named '{}'", name);
  if (!policy->second.enabled) return fail("policy {} has enabled: false", name);
  if (ended && !policy->second.duration)
    return fail("policy {} has no duration, so --wait would never return", name);

  std::vector<ProcessPtr> chosen;
  for (const auto& [known, tracked] : processes_) {
    if ((!instance.empty() && known != instance) || tracked->left_alone_until > monotonic_now()) continue;
    if (!matches(policy->second.match, tracked->process->facts(), config_.labels)) continue;
    const RecordingKey key{name, known};
    book_.requests.insert(key);
    if (!entries_[key].running) book_.runs.erase(key);
    chosen.push_back(tracked->process);
  }
  if (chosen.empty()) return fail("policy {} matches no running process", name);
  reconcile_now();
  for (const ProcessPtr& process : chosen) {
    if (ended) entries_.at({name, process->facts().instance}).waiters->push_back(ended);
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
  for (const auto& entry : still_running) co_await entry.second->process->wait_for_sessions_to_end(deadline);
  if (!book_.runs.empty()) save_runs();
}

std::vector<Recorder::Listed> Recorder::list() const {
  std::vector<Listed> all;
  for (const auto& [key, entry] : entries_) {
    RecordingStatus status = entry.recording ? entry.recording->status() : RecordingStatus{};
    if (!entry.running && (!entry.recording || status.state == RecordingState::done)) {
      status.state = entry.action == Action::done ? RecordingState::done : RecordingState::waiting;
    }
    if (const auto run = book_.runs.find(key); !entry.recording && run != book_.runs.end()) {
      status.started = stored(key, run->second).started;
    }
    all.push_back({key.policy, processes_.at(key.instance)->process, std::move(status)});
  }
  for (const auto& [instance, tracked] : processes_) {
    if (tracked->left_alone_until == 0) continue;
    for (const auto& [key, decision] :
         reconcile(config_, {&tracked->process->facts()}, book_, monotonic_now())) {
      all.push_back({key.policy, tracked->process, {}});
    }
  }
  for (Listed& listed : all) {
    const std::vector<std::string>& more = listed.process->warnings;
    listed.status.warnings.insert(listed.status.warnings.end(), more.begin(), more.end());
  }
  return all;
}

std::vector<triggers::Subject> Recorder::subjects() const {
  std::vector<triggers::Subject> all;
  all.reserve(processes_.size());
  for (const auto& [instance, tracked] : processes_) all.push_back(tracked->subject);
  return all;
}

}  // namespace ep::daemon
