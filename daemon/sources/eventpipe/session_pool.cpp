#include "daemon/sources/eventpipe/session_pool.hpp"

#include <algorithm>

#include "config/merge.hpp"
#include "config/providers.hpp"

namespace ep::daemon {
namespace {

// An adjustment is an extra session that changes the logging rules. Each costs the app a thread.
constexpr size_t max_adjustments = 3;
// .NET 11 enables a session's providers after it has answered. The seam also needs the two sessions to
// overlap by more than the time between two copies of an event.
constexpr Nanos least_overlap = 300 * millisecond;

// The runtime has each new thread write an event for this keyword.
bool hears_of_new_threads(const SessionSettings& request) {
  return std::ranges::any_of(request.providers, [](const config::Provider& provider) {
    return (provider.keywords & config::keyword::threading) != 0;
  });
}

}  // namespace

SessionPool::SessionPool(AttachmentPtr attachment, const std::optional<PoolKey>& key)
    : attachment_(std::move(attachment)), key_(key) {
  if (key && key->provider) provider_.emplace(*key->provider, attachment_->process->facts().major);
}

std::shared_ptr<SessionPool> SessionPool::join(const AttachmentPtr& attachment,
                                               const std::optional<PoolKey>& key, SessionSource& member) {
  std::shared_ptr<SessionPool> pool = key ? attachment->pools[*key].lock() : nullptr;
  if (!pool) {
    pool = std::make_shared<SessionPool>(attachment, key);
    if (key) attachment->pools[*key] = pool;
    io::spawn(pool, pool->run());
  }
  pool->members_.push_back(&member);
  pool->changed_.notify();
  return pool;
}

void SessionPool::leave(SessionSource& member) {
  std::erase(members_, &member);
  std::erase(continuing_, &member);
  changed_.notify();
}

void SessionPool::member_aborted() {
  if (!staying().empty()) return;
  for (const SessionPtr& session : adjustments_) session->abort();
  if (next_) next_->abort();
  if (session_) session_->abort();
}

SessionPool::Members SessionPool::staying() const {
  Members members = members_;
  std::erase_if(members, [](const SessionSource* member) { return member->stopping_; });
  return members;
}

SessionPool::Members SessionPool::leaving() const {
  Members members = members_;
  std::erase_if(members, [](const SessionSource* member) { return !member->stopping_; });
  return members;
}

// Has no providers if no member stays.
SessionSettings SessionPool::merged_settings() const {
  const Members members = staying();
  SessionSettings merged{.buffer = 0};
  std::vector<config::Provider> requests;
  for (const SessionSource* member : members) {
    const SessionSettings& request = member->request_;
    requests.insert(requests.end(), request.providers.begin(), request.providers.end());
    merged.buffer = std::max(merged.buffer, request.buffer);
    merged.rundown_keywords |= request.rundown_keywords;
    merged.stacks = merged.stacks || request.stacks;
  }
  merged.providers = provider_ ? provider_->merge(requests) : config::merge_by_name(requests);
  if (!members.empty() && merged.providers.empty()) merged.providers = empty_session().providers;
  return merged;
}

// Where members share the low-rate session, the likeliest cause of the leak goes first.
void SessionPool::count_ended_threads() {
  if (attachment_->process->facts().major >= EndedThreads::first_runtime_without_leak) return;
  const uint64_t seen = session_->threads_seen();
  const uint64_t ended = seen - std::min<uint64_t>(seen, attachment_->room->limits().threads);
  if (ended <= ended_threads_counted_) return;
  const Timestamp now = monotonic_now();
  const uint64_t more = ended - std::exchange(ended_threads_counted_, ended);
  const std::optional<Timestamp> until = attachment_->ended_threads.add(ended_threads_, more, now);
  if (!until || !leaving().empty()) return;
  Members causes = members_;
  if (!provider_)
    std::erase_if(causes, [](const auto* member) { return !hears_of_new_threads(member->request_); });
  for (const SessionSource* member : causes.empty() ? members_ : causes)
    attachment_->ended_threads.hold_back(member->request_.providers, *until, now);
  attachment_->process->changed.notify();
}

// Members may have left while the caller waited, so only those that are still here are touched.
void SessionPool::admit(const Members& members, const Session& session) {
  for (SessionSource* member : Members(members_)) {
    if (std::ranges::count(members, member) == 0) continue;
    member->served_by_ = &session;
    if (session.state() == Source::State::streaming) member->set_streaming();
    if (member->header_ || !session.has_header()) continue;
    member->header_ = session.header();
    member->tell_of_change();
  }
}

void SessionPool::release(const Members& members, const Status& outcome) {
  for (SessionSource* member : members) {
    std::erase(continuing_, member);
    if (std::erase(members_, member) != 0) member->outcome_ = outcome;
  }
  attachment_->process->changed.notify();
}

SessionPool::SessionPtr SessionPool::open(SessionSettings settings) {
  auto session = std::make_shared<Session>(attachment_, std::move(settings));
  const Session* from = session.get();
  session->start({.block = [this, from](const nettrace::BlockPtr& block) { pass_on(*from, block); },
                  .gap =
                      [this, from](const nettrace::Gap& gap) {
                        for (const SessionSource* member : members_) {
                          if (member->served_by_ == from) member->emit(gap);
                        }
                      },
                  .changed = [this] { changed_.notify(); }});
  return session;
}

void SessionPool::pass_on(const Session& from, const nettrace::BlockPtr& block) {
  if (provider_ && provider_->observe(*block)) changed_.notify();
  const bool is_old = next_ && &from == session_.get();
  if (is_old) seam_->note_old(*block);
  const bool goes_through_seam =
      !is_old && !continuing_.empty() && (next_ || seam_->may_repeat(block->first));
  for (SessionSource* member : Members(members_)) {
    if (member->served_by_ == &from && !(goes_through_seam && std::ranges::count(continuing_, member) > 0))
      member->receive(block);
  }
  if (goes_through_seam) seam_->hold_new(block);
  if (!next_) pass_on_to_continuing();
  if (&from == session_.get()) count_ended_threads();
}

void SessionPool::pass_on_to_continuing() {
  if (continuing_.empty()) return seam_.reset();
  for (const nettrace::BlockPtr& block : seam_->release()) {
    for (SessionSource* member : Members(continuing_)) member->receive(block);
  }
  // A flush comes thread by thread, so one late block does not show that all the repeats have come.
  if (!seam_->may_repeat(complete_until(monotonic_now()) - second)) continuing_.clear();
}

io::Task<> SessionPool::stop_sessions() {
  std::vector<SessionPtr> all = adjustments_;
  if (next_) all.push_back(next_);
  if (session_) all.push_back(session_);
  for (const SessionPtr& session : all) session->stop();
  for (const SessionPtr& session : all) {
    while (!session->ended()) co_await changed_.wait();
  }
  adjustments_.clear();
  next_.reset();
  continuing_.clear();
}

// The old session stops before the new one opens, so the remaining members get a gap.
io::Task<> SessionPool::restart(SessionSettings settings, Members wanting) {
  const Timestamp stopped_at = monotonic_now();
  co_await stop_sessions();
  if (settings.providers.empty()) co_return;
  if (provider_) provider_->session_replaced();
  session_ = open(std::move(settings));
  ended_threads_counted_ = 0;
  admit(wanting, *session_);
  while (session_->state() == Source::State::opening) co_await changed_.wait();
  for (const SessionSource* member : staying()) {
    if (member->state() == Source::State::streaming)
      member->emit({nettrace::GapReason::session_restart, 0, monotonic_now() - stopped_at});
  }
}

// The new session opens before the old one stops, and Seam removes the duplicate events. If the new one
// fails, the old one keeps running.
io::Task<Status> SessionPool::overlap(SessionSettings settings, Members joining) {
  if (!continuing_.empty()) co_await io::sleep_for(arrival_delay);  // the previous seam is still in use
  continuing_ = staying();
  std::erase_if(continuing_, [](const SessionSource* member) { return member->served_by_ == nullptr; });
  seam_.emplace();
  next_ = open(std::move(settings));
  for (Timestamp stop_at = never; !next_->ended() && !session_->ended() && monotonic_now() < stop_at;) {
    admit(joining, *next_);
    if (next_->has_header()) stop_at = std::min(stop_at, monotonic_now() + least_overlap);
    if (staying().empty()) break;
    if (next_->is_mute()) next_->abort();
    if (!next_->ended()) co_await changed_.wait(std::min(stop_at, monotonic_now() + second));
  }
  if (next_->ended() && !session_->ended()) {
    continuing_.clear();
    co_return std::exchange(next_, nullptr)->failure().value_or(Error{"the session ended at once"});
  }
  const Timestamp stopped_at = old_stopped_at_ = monotonic_now();
  if (!session_->ended()) seam_->old_still_open(stopped_at);
  session_->stop();
  while (!session_->ended()) co_await changed_.wait();
  old_stopped_at_ = never;
  if (session_->failure() && !attachment_->process->is_suspected()) {
    for (const SessionSource* member : continuing_)
      member->emit({nettrace::GapReason::session_restart, 0, monotonic_now() - stopped_at + least_overlap});
  }
  session_ = std::exchange(next_, nullptr);
  ended_threads_counted_ = session_->threads_seen();  // the old session counted the same threads
  ended_threads_ = {};
  admit(Members(continuing_), *session_);
  pass_on_to_continuing();
  co_return Status();
}

io::Task<bool> SessionPool::adjust(SessionSettings settings) {
  auto adjustment = provider_->adjustment(session_->settings(), settings);
  if (!adjustment || adjustments_.size() >= max_adjustments) co_return false;
  for (SessionSource* member : staying()) member->served_by_ = session_.get();
  const SessionPtr session = adjustments_.emplace_back(open(std::move(*adjustment)));
  while (session->state() == Source::State::opening) co_await changed_.wait();
  co_return !session->ended();
}

io::Task<> SessionPool::change_to(SessionSettings settings) {
  const Members wanting = staying();
  const Members going = leaving();
  Members joining = wanting;
  std::erase_if(joining, [](const SessionSource* member) { return member->served_by_ != nullptr; });

  bool is_done = false;
  if (session_ && provider_) {
    is_done = co_await adjust(settings);
    if (is_done && !going.empty()) co_await io::sleep_for(arrival_delay);
  } else if (session_ && !provider_ && !wanting.empty() &&
             std::ranges::none_of(going, &SessionSource::must_leave_at_once_)) {
    const Status replaced = co_await overlap(settings, joining);
    is_done = static_cast<bool>(replaced);
    if (!replaced && going.empty()) co_return release(joining, replaced);
  }
  if (!is_done) co_await restart(settings, wanting);
  in_force_ = std::move(settings);
  const bool was_last = wanting.empty() && session_ && session_->failure();
  release(going, was_last ? Status(*session_->failure()) : Status());
}

// Waits until an earlier daemon's sessions have been freed. Freeing one that has a shared provider would also
// stop that provider's events in our session.
io::Task<> SessionPool::wait_out_orphans() {
  const Timestamp deadline = monotonic_now() + 500 * millisecond;
  const auto due = [&] { return std::min(deadline, attachment_->orphans.gone_at()); };
  while (monotonic_now() < due()) co_await attachment_->process->changed.wait(due());
}

io::Task<Status> SessionPool::serve() {
  attachment_->orphans.sweep(attachment_);
  if (provider_) co_await wait_out_orphans();
  while (!members_.empty()) {
    if (session_ && session_->ended()) {
      Members served = members_;
      std::erase_if(served, [](const SessionSource* member) { return member->served_by_ == nullptr; });
      release(served, session_->failure() ? Status(*session_->failure()) : Status());
      co_await stop_sessions();
      if (!members_.empty()) session_.reset();
      continue;
    }
    SessionSettings settings = merged_settings();
    if (!session_ || settings != in_force_) {
      const StartUp& start_up = attachment_->process->start_up;
      if (can_deadlock_start_up(settings) && !start_up.is_suspended() &&
          monotonic_now() < start_up.over_at()) {
        co_await changed_.wait(monotonic_now() + 50 * millisecond);
      } else {
        co_await change_to(std::move(settings));
      }
      continue;
    }
    admit(staying(), *session_);
    const Members going = leaving();
    if (going.empty()) {
      co_await changed_.wait(provider_ ? provider_->next_change() : never);
    } else {
      co_await io::sleep_for(arrival_delay);
      release(going, Status());
    }
  }
  co_return Status();
}

io::Task<> SessionPool::run() {
  do {
    io::Task<Status> serving = io::caught(serve());
    const Status status = co_await std::move(serving);
    release(Members(members_), status);
    co_await stop_sessions();
  } while (!members_.empty());
  if (key_) attachment_->pools.erase(*key_);
}

std::vector<std::string> SessionPool::warnings() const {
  std::vector<std::string> all = session_ ? session_->warnings() : std::vector<std::string>();
  if (!provider_) return all;
  for (std::string& warning : provider_->warnings()) all.push_back(std::move(warning));
  return all;
}

Timestamp SessionPool::complete_until(Timestamp now) const {
  const bool is_open = session_ && !session_->ended();
  return std::min(old_stopped_at_, is_open ? session_->complete_until(now) : now - arrival_delay);
}

}  // namespace ep::daemon
