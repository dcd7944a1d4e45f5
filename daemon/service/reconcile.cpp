#include "daemon/service/reconcile.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace ep::daemon {
namespace {

bool all_hold(const config::StringMap& globs, const std::map<std::string, std::string>& values) {
  return std::ranges::all_of(globs, [&](const auto& glob) {
    const auto value = values.find(glob.first);
    return value != values.end() && glob_match(glob.second, value->second);
  });
}

std::optional<Decision> decide(const config::Policy& policy, const Run* run, bool requested, Timestamp now) {
  using enum Decision::Action;
  const bool armed = requested || policy.start == config::Start::attach;
  const bool has_runs = policy.duration || policy.snapshot;
  const auto end_of_run = [&](Timestamp started) {
    return policy.duration ? started + *policy.duration : never;
  };
  if (has_runs && run != nullptr) {
    const Timestamp end = end_of_run(run->started);
    if (!run->cut_short && !run->finished && now < end) return Decision{record, end};
    if (!policy.every || !armed) return Decision{done};
    if (const Timestamp next = run->started + *policy.every; now < next) return Decision{wait, next};
  }
  if (armed) return has_runs ? Decision{begin_run, end_of_run(now)} : Decision{record};
  if (policy.start == config::Start::trigger) return Decision{wait};
  return std::nullopt;
}

}  // namespace

bool matches(const config::Match& match, const ProcessFacts& process, const config::StringMap& labels) {
  const auto holds = [](const std::optional<std::string>& glob, std::string_view text) {
    return !glob || glob_match(*glob, text);
  };
  return holds(match.name, process.name) && holds(match.command_line, process.command_line) &&
         holds(match.pid, std::to_string(process.pid)) && all_hold(match.env, process.environment) &&
         all_hold(match.labels, labels) && (match.pod.empty() || all_hold(match.pod, process.labels(labels)));
}

std::map<RecordingKey, Decision> reconcile(const config::Config& config,
                                           const std::vector<const ProcessFacts*>& processes,
                                           const RunBook& book, Timestamp now) {
  std::map<RecordingKey, Decision> decisions;
  for (const auto& [name, policy] : config.policies) {
    for (const ProcessFacts* process : processes) {
      if (!policy.enabled || !matches(policy.match, *process, config.labels)) continue;
      const RecordingKey key{name, process->instance};
      const auto run = book.runs.find(key);
      const bool requested = book.requests.contains(key);
      auto decision = decide(policy, run == book.runs.end() ? nullptr : &run->second, requested, now);
      const Timestamp old_enough_at = process->started + policy.min_age;
      if (decision && now < old_enough_at && !requested && !process->starts_suspended)
        decision = Decision{Decision::Action::wait, old_enough_at};
      if (decision) decisions.emplace(key, *decision);
    }
  }
  return decisions;
}

}  // namespace ep::daemon
