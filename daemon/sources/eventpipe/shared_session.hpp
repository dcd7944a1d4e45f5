#pragma once

#include "config/plan.hpp"
#include "daemon/sources/eventpipe/session.hpp"

namespace ep::daemon {

// A recording's part in the one session that a process may have of DiagnosticSource or of Metrics. Those keep
// a single state, which a second session would overwrite. It is given all the session's events, others' too.
class SharedSource : public Source {
 public:
  SharedSource(ProcessPtr process, config::SharedProvider which, SessionSettings request);

  std::vector<std::string> warnings() const override;
  Timestamp complete_until(Timestamp now) const override;

 private:
  friend class SharedSession;

  io::Task<Status> run() override;
  void on_stop() override;
  void on_abort() override;

  config::SharedProvider which_;
  SessionSettings request_;  // of one provider
  std::shared_ptr<SharedSession> shared_;
  std::optional<Status> outcome_;  // set when the session has let it go
};

// Keeps one session that serves all its members, and replaces it when they change.
class SharedSession : public std::enable_shared_from_this<SharedSession> {
 public:
  SharedSession(ProcessPtr process, config::SharedProvider which)
      : process_(std::move(process)), which_(which) {}

 private:
  friend class SharedSource;

  io::Task<> run();
  io::Task<> wait_out_orphans();
  io::Task<> replace_session(SessionSettings settings);
  std::vector<SharedSource*> staying() const;
  SessionSettings merged_settings() const;
  void release(const std::vector<SharedSource*>& members, const Status& outcome);
  void note_conflicts(const nettrace::Block& block);

  ProcessPtr process_;
  config::SharedProvider which_;
  std::vector<SharedSource*> members_;
  std::shared_ptr<Session> session_;
  std::map<uint32_t, std::string> conflicts_;  // by event id
  io::Signal changed_;
};

}  // namespace ep::daemon
