#include "daemon/service/run_log.hpp"

namespace ep::daemon {
namespace {

// Runs are remembered for processes that have not been found yet, as a paused one may answer much later.
constexpr size_t max_stored_runs = 4096;

}  // namespace

RunLog::RunLog(StateDirectory* state)
    : state_(state), stored_(state != nullptr ? state->read_runs() : std::vector<StoredRun>()) {}

std::vector<std::string> RunLog::configure(const std::map<std::string, config::Policy>& next) {
  const auto differs = [&](const std::string& name) {
    const auto before = policies_.find(name);
    const auto after = next.find(name);
    return before == policies_.end() || after == next.end() || before->second != after->second;
  };
  std::erase_if(book_.requests, [&](const RecordingKey& key) { return differs(key.policy); });
  if (std::erase_if(book_.runs, [&](const auto& run) { return differs(run.first.policy); }) > 0)
    save_alarm_.set(0);
  std::vector<std::string> changed;
  for (const auto& [name, policy] : next) {
    if (differs(name)) changed.push_back(name);
  }
  policies_ = next;
  return changed;
}

void RunLog::begin_run(const RecordingKey& key, Timestamp now) {
  book_.runs[key] = {now, false};
  save_alarm_.set(0);
}

void RunLog::finish_run(const RecordingKey& key) {
  if (const auto run = book_.runs.find(key); run != book_.runs.end()) run->second.finished = true;
}

void RunLog::recall(const std::string& instance) {
  std::erase_if(stored_, [&](const StoredRun& run) {
    const auto policy = run.instance == instance ? policies_.find(run.policy) : policies_.end();
    if (policy == policies_.end()) return false;
    if (config::fingerprint(policy->second) == run.fingerprint) {
      book_.runs.emplace(RecordingKey{run.policy, run.instance},
                         Run{run.started - (utc_now() - monotonic_now()), true});
    }
    return true;
  });
}

// The runs are kept, because a process that only lost its connection may come back with the same cookie.
void RunLog::process_gone(const std::string& instance) {
  std::erase_if(book_.requests, [&](const RecordingKey& key) { return key.instance == instance; });
  std::erase_if(book_.runs, [&](const auto& run) {
    if (run.first.instance != instance) return false;
    stored_.push_back(stored(run.first, run.second));
    return true;
  });
  if (stored_.size() > max_stored_runs) stored_.erase(stored_.begin(), stored_.end() - max_stored_runs);
}

UtcTime RunLog::started(const RecordingKey& key) const {
  const auto run = book_.runs.find(key);
  return run == book_.runs.end() ? 0 : stored(key, run->second).started;
}

StoredRun RunLog::stored(const RecordingKey& key, const Run& run) const {
  return {key.policy, config::fingerprint(policies_.at(key.policy)), key.instance,
          run.started + (utc_now() - monotonic_now())};
}

void RunLog::save() {
  if (state_ == nullptr) return;
  std::vector<StoredRun> runs = stored_;
  for (const auto& [key, run] : book_.runs) runs.push_back(stored(key, run));
  state_->save_runs(runs);
}

}  // namespace ep::daemon
