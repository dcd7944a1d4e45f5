#pragma once

#include <algorithm>

#include "daemon/sources/eventpipe/seam.hpp"
#include "daemon/sources/eventpipe/session_source.hpp"
#include "daemon/sources/eventpipe/shared_providers.hpp"

namespace ep::daemon {

// Keeps one session that serves all its members. It replaces that session when their requests change.
class SessionPool : public std::enable_shared_from_this<SessionPool> {
 public:
  // Each call needs a leave().
  static std::shared_ptr<SessionPool> join(const AttachmentPtr& attachment, const std::optional<PoolKey>& key,
                                           SessionSource& member);
  void leave(SessionSource& member);
  SessionPool(AttachmentPtr attachment, const std::optional<PoolKey>& key);

  void members_changed() { changed_.notify(); }
  void member_aborted();
  bool has_member_besides(const Source* one) const {
    return std::ranges::any_of(members_, [&](const Source* member) { return member != one; });
  }

  // The latest, or null.
  const Session* session() const { return session_.get(); }
  std::vector<std::string> warnings() const;
  Timestamp complete_until(Timestamp now) const;

 private:
  using Members = std::vector<SessionSource*>;
  using SessionPtr = std::shared_ptr<Session>;

  io::Task<> run();
  io::Task<Status> serve();
  io::Task<> wait_out_orphans();
  Members staying() const;
  Members leaving() const;
  SessionSettings merged_settings() const;
  void count_ended_threads();
  void admit(const Members& members, const Session& session);
  void release(const Members& members, const Status& outcome);

  io::Task<> change_to(SessionSettings settings);
  io::Task<bool> adjust(SessionSettings settings);
  io::Task<Status> overlap(SessionSettings settings, Members joining);
  io::Task<> restart(SessionSettings settings, Members wanting);
  io::Task<> stop_sessions();
  SessionPtr open(SessionSettings settings);
  void pass_on(const Session& from, const nettrace::BlockPtr& block);
  void pass_on_to_continuing();

  AttachmentPtr attachment_;
  std::optional<PoolKey> key_;
  std::optional<SharedProviderState> provider_;
  Members members_;
  io::Signal changed_;

  SessionPtr session_;
  SessionSettings in_force_;
  std::vector<SessionPtr> adjustments_;
  uint64_t ended_threads_counted_ = 0;  // of those that session_ has seen
  EndedThreads::Tally ended_threads_;

  // From when the next session is opened, until its blocks no longer repeat the one before.
  std::optional<Seam> seam_;
  SessionPtr next_;
  Members continuing_;  // the members that were served by the session before
  Timestamp old_stopped_at_ = never;
};

}  // namespace ep::daemon
