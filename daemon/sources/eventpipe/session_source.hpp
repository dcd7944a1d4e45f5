#pragma once

#include "daemon/sources/eventpipe/session.hpp"

namespace ep::daemon {

// The events of some providers, for as long as they are wanted. A SessionPool serves it, so it outlasts any
// one session, and it may be given the events of the pool's other members too.
class SessionSource : public Source {
 public:
  // Without a key it has a pool to itself.
  SessionSource(AttachmentPtr attachment, SessionSettings request, std::optional<PoolKey> key);

  // Of the first session that served it.
  const std::optional<nettrace::TraceHeader>& header() const { return header_; }
  // Why the rundown that it asked for will not come.
  std::vector<std::string> rundown_warnings() const;

  std::vector<std::string> warnings() const override;
  bool is_mute() const override;
  Timestamp complete_until(Timestamp now) const override;

 private:
  friend class SessionPool;

  io::Task<Status> run() override;
  io::Task<Status> wait_until_safe();
  io::Task<Status> stay_in_pool();
  void on_stop() override;
  void on_abort() override;
  void receive(const nettrace::BlockPtr& block);
  bool needs_event_source() const;
  std::optional<Nanos> counter_interval() const;

  AttachmentPtr attachment_;
  SessionSettings request_;
  std::optional<PoolKey> key_;
  std::shared_ptr<SessionPool> pool_;
  const Session* served_by_ = nullptr;  // the session whose blocks it is given
  std::optional<Status> outcome_;       // set when the pool has removed this member
  std::optional<nettrace::TraceHeader> header_;
  Timestamp joined_at_ = never;
  bool has_counters_ = false;
  bool must_leave_at_once_ = false;
};

// Such a session must not open while the app runs its first static constructors.
bool can_deadlock_start_up(const SessionSettings& settings);

// The key of the pool that low-rate requests share; absent if the request needs its own session. They can
// share because their events are too few to fill the buffer. Before .NET 10 there is one pool for each level.
std::optional<PoolKey> low_rate_pool(const SessionSettings& request, int runtime_major);

}  // namespace ep::daemon
