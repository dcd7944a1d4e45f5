#include "daemon/sources/eventpipe/shared_session.hpp"

#include <algorithm>

#include "nettrace/payload.hpp"

namespace ep::daemon {
namespace {

// .NET 9 and 10 can deadlock if they exit during their first collection of meters. Programs that end soon
// after they start are the ones likely to, so they are not asked.
constexpr Nanos meters_delay = 3 * second;

const std::string& metrics_client_id() {
  static const std::string id = fmt::format("eventpiped-{:x}", utc_now());
  return id;
}

// What the runtime's Metrics provider says of a session that it will not serve as asked.
std::string metrics_conflict(uint32_t id, const nettrace::PayloadReader& fields) {
  if (id == 12 || id == 13) {
    return fmt::format(
        "meters: the runtime has reached its limit of {}, and leaves out further ones; name fewer meters",
        id == 12 ? "time series" : "histograms");
  }
  if (id == 15 && fields.text("runningSessionId") != metrics_client_id() &&
      fields.text("runningSessionId") != "SHARED") {
    return fmt::format(
        "meters: conflict with another tool's session ({}), whose meters and interval stay in force; "
        "stop that tool and change this policy's revision",
        fields.text("runningSessionId"));
  }
  if (id == 17 && fields.text("clientId") == metrics_client_id()) {
    return fmt::format(
        "meters: conflict with another tool, whose settings stay in force (interval {}s); use the same "
        "interval, or stop that tool",
        fields.text("expectedRefreshInterval"));
  }
  return {};
}

}  // namespace

SharedSource::SharedSource(ProcessPtr process, config::SharedProvider which, SessionSettings request)
    : Source(std::move(process)), which_(which), request_(std::move(request)) {}

io::Task<Status> SharedSource::run() {
  if (which_ == config::SharedProvider::metrics) co_await wait_out_start_up(meters_delay);
  if (stopping_) co_return Status();
  std::weak_ptr<SharedSession>& current = process_->shared_sessions[static_cast<size_t>(which_)];
  shared_ = current.lock();
  if (!shared_) {
    current = shared_ = std::make_shared<SharedSession>(process_, which_);
    io::spawn(shared_, shared_->run());
  }
  shared_->members_.push_back(this);
  shared_->changed_.notify();
  while (!outcome_ && !ended()) co_await wake_.wait();
  std::erase(shared_->members_, this);
  shared_->changed_.notify();
  co_return outcome_.value_or(Status());
}

void SharedSource::on_stop() {
  if (shared_) shared_->changed_.notify();
}

void SharedSource::on_abort() {
  if (shared_ && shared_->session_ && shared_->staying().empty()) shared_->session_->abort();
}

std::vector<std::string> SharedSource::warnings() const {
  if (!shared_ || !shared_->session_) return {};
  std::vector<std::string> warnings = shared_->session_->warnings();
  if (shared_->session_->settings().stacks && !request_.stacks) {
    warnings.push_back(
        fmt::format("stacks: false cannot be honoured for {}, whose one session is shared with a policy "
                    "that wants stacks: they are left out of the output, but the app pays for them",
                    request_.providers.front().name));
  }
  for (const auto& [id, conflict] : shared_->conflicts_) warnings.push_back(conflict);
  return warnings;
}

Timestamp SharedSource::complete_until(Timestamp now) const {
  const bool has_session = shared_ && shared_->session_ && !shared_->session_->ended();
  return has_session ? shared_->session_->complete_until(now) : now - arrival_delay;
}

std::vector<SharedSource*> SharedSession::staying() const {
  std::vector<SharedSource*> members = members_;
  std::erase_if(members, [](const SharedSource* member) { return member->stopping_; });
  return members;
}

SessionSettings SharedSession::merged_settings() const {
  SessionSettings merged{.buffer = 0};
  std::vector<config::Provider> requests;
  for (const SharedSource* member : staying()) {
    requests.push_back(member->request_.providers.front());
    merged.buffer = std::max(merged.buffer, member->request_.buffer);
    merged.stacks = merged.stacks || member->request_.stacks;
  }
  merged.providers =
      config::merge_shared(which_, requests, process_->facts().major, metrics_client_id()).providers;
  return merged;
}

void SharedSession::release(const std::vector<SharedSource*>& members, const Status& outcome) {
  for (SharedSource* member : members) {
    if (std::erase(members_, member) == 0) continue;
    member->outcome_ = outcome;
    member->wake_.notify();
  }
}

// An orphan of these providers that is freed after our session has started takes our events with it.
io::Task<> SharedSession::wait_out_orphans() {
  const Timestamp deadline = monotonic_now() + 500 * millisecond;
  while (monotonic_now() < std::min(deadline, process_->orphans_cleared_at)) {
    co_await process_->changed.wait(std::min(deadline, process_->orphans_cleared_at));
  }
}

// The old one stops first, as stopping it later would end the new one's events.
io::Task<> SharedSession::replace_session(SessionSettings settings) {
  Timestamp stopped_at = 0;
  if (session_) {
    stopped_at = monotonic_now();
    session_->stop();
    while (!session_->ended()) co_await changed_.wait();
  }
  session_.reset();
  conflicts_.clear();
  if (settings.providers.empty()) co_return;
  session_ = std::make_shared<Session>(process_, std::move(settings));
  const auto to_streaming_members = [this](const auto& item) {
    for (const SharedSource* member : members_) {
      if (member->state() == Source::State::streaming) member->emit(item);
    }
  };
  session_->start({.block =
                       [this, to_streaming_members](const nettrace::BlockPtr& block) {
                         if (which_ == config::SharedProvider::metrics) note_conflicts(*block);
                         to_streaming_members(block);
                       },
                   .gap = to_streaming_members,
                   .changed = [this] { changed_.notify(); }});
  while (session_->state() == Source::State::opening) co_await changed_.wait();
  if (stopped_at != 0) {
    to_streaming_members(
        nettrace::Gap{nettrace::GapReason::session_restart, 0, monotonic_now() - stopped_at});
  }
}

io::Task<> SharedSession::run() {
  co_await wait_out_orphans();
  while (!members_.empty() || (session_ && !session_->ended())) {
    std::vector<SharedSource*> leaving = members_;
    std::erase_if(leaving, [](const SharedSource* member) { return !member->stopping_; });
    SessionSettings settings = merged_settings();
    if (session_ && session_->ended()) {
      const std::vector<SharedSource*> all = members_;
      release(all, session_->failure() ? Status(*session_->failure()) : Status());
      session_.reset();
    } else if (session_ ? settings != session_->settings() : !settings.providers.empty()) {
      co_await replace_session(std::move(settings));
      release(leaving, Status());
    } else {
      for (SharedSource* member : staying()) member->set_streaming();
      if (leaving.empty()) {
        co_await changed_.wait();
      } else {
        co_await io::sleep_for(arrival_delay);
        release(leaving, Status());
      }
    }
  }
  process_->shared_sessions[static_cast<size_t>(which_)].reset();
}

void SharedSession::note_conflicts(const nettrace::Block& block) {
  nettrace::PayloadReader fields;
  for (nettrace::RowReader rows(block); rows.next();) {
    const nettrace::Event& event = rows.row();
    if (event.type->kind != nettrace::Kind::metrics || event.type->id < 12 || !fields.read(event)) continue;
    std::string conflict = metrics_conflict(event.type->id, fields);
    if (!conflict.empty()) conflicts_[event.type->id] = std::move(conflict);
  }
}

}  // namespace ep::daemon
