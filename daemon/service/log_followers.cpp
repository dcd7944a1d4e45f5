#include "daemon/service/log_followers.hpp"

#include "base/text.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_log_followers = 16;
constexpr size_t max_unread_log_bytes = 2 * mebibyte;
constexpr Nanos longest_wait_for_logs = 250 * millisecond;
// A command that is killed cannot say so, and must not leave debug logging on.
constexpr Nanos follower_patience = 5 * second;

std::string policy_name_of(const LogQuery& query) {
  return "logs command " + path_component(query.id);
}

}  // namespace

Status LogFollowers::begin(const LogQuery& query, const std::string& instance) {
  config::Policy policy{.name = policy_name_of(query)};
  policy.logs = query.levels;
  if (followers_.size() >= max_log_followers || followers_.contains(policy.name))
    return fail("the daemon is serving its limit of {} logs commands", max_log_followers);
  const auto follower = std::make_shared<Follower>();
  const auto keep = [follower](const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch) {
    LogChunk& chunk = follower->chunk;
    chunk.origin = origin;
    for (const nettrace::Gap& gap : batch->gaps) chunk.lost += gap.events;
    follower->bytes += batch->memory_bytes();
    if (follower->bytes <= max_unread_log_bytes) {
      chunk.batches.push_back(batch);
    } else {
      chunk.lost += batch->block.events;
    }
    follower->changed.notify();
  };
  const auto ended = [follower](const Recorder::RunResult& result) {
    follower->chunk.warnings = result.status.warnings;
    follower->chunk.is_last = true;
    follower->changed.notify();
  };
  Status started = service_.recorder.run_once(policy, instance, keep, ended);
  if (started) followers_[policy.name] = follower;
  return started;
}

io::Task<LogResult> LogFollowers::ask(LogQuery query) {
  if (query.step == LogQuery::Step::begin) {
    const Result<Candidates> candidates = find_candidates(service_, query.process);
    if (!candidates) co_return candidates.error();
    if (candidates->processes.size() != 1) co_return *candidates;
    if (const Status begun = begin(query, candidates->processes.front().instance); !begun)
      co_return fail("cannot read the logs: {}", begun.error().message);
  }
  const std::string name = policy_name_of(query);
  if (!followers_.contains(name))
    co_return fail("the logs were stopped, as they were not read for {}", format_duration(follower_patience));
  const std::shared_ptr<Follower> follower = followers_.at(name);
  follower->asked_at = monotonic_now();
  alarm_.set_no_later_than(follower->asked_at + follower_patience);
  if (const RecordingPtr recording = service_.recorder.find_unfinished(name)) {
    if (query.step == LogQuery::Step::finish) recording->stop();
    follower->chunk.warnings = recording->status().warnings;
  }
  if (follower->chunk.batches.empty() && !follower->chunk.is_last)
    co_await follower->changed.wait(monotonic_now() + longest_wait_for_logs);
  if (follower->chunk.is_last) followers_.erase(name);
  follower->bytes = 0;
  co_return std::exchange(follower->chunk, {});
}

void LogFollowers::end_abandoned() {
  std::erase_if(followers_, [&](const auto& entry) {
    const Timestamp due = entry.second->asked_at + follower_patience;
    if (monotonic_now() < due) {
      alarm_.set_no_later_than(due);
      return false;
    }
    if (const RecordingPtr recording = service_.recorder.find_unfinished(entry.first)) recording->stop();
    return true;
  });
}

}  // namespace ep::daemon
