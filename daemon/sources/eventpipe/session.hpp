#pragma once

#include "config/config.hpp"
#include "daemon/sources/source.hpp"
#include "nettrace/stream_reader.hpp"

namespace ep::daemon {

struct SessionSettings {
  std::vector<config::Provider> providers;
  uint64_t buffer = 32 * mebibyte;
  uint64_t rundown_keywords = 0;
  bool stacks = false;
  bool operator==(const SessionSettings&) const = default;
};

// Settings that enable nothing, for a session that is opened only to be stopped.
SessionSettings empty_session();

// One EventPipe session. It reads without pause until the stream ends, and closes it on any other way out.
class Session : public Source {
 public:
  Session(ProcessPtr process, SessionSettings settings);

  // Once it is open, and even if that is at once.
  void stop_after(Nanos length) { stop_after_ = length; }
  // The header comes only when the runtime is running, so not while it is suspended at its start.
  bool has_header() const { return reader_.has_header(); }
  const nettrace::TraceHeader& header() const { return reader_.header(); }
  uint64_t lost() const { return reader_.lost(); }
  const SessionSettings& settings() const { return settings_; }
  Timestamp complete_until(Timestamp now) const override;

  // Called once, with has_header().
  std::function<void()> on_header;

 private:
  io::Task<Status> run() override;
  void on_abort() override;
  io::Task<Status> read_to_end();
  Status handle_input();
  void adopt_clock();
  io::Task<bool> wait_until_safe_to_stop();
  io::Task<> stop_when_asked(uint64_t session_id);

  SessionSettings settings_;
  Nanos stop_after_ = never;
  io::StreamPtr stream_;
  nettrace::StreamReader reader_{nettrace::StreamReader::Numbering::from_one};
  Timestamp requested_at_ = 0;
  Timestamp last_read_at_ = 0;
  uint64_t reported_lost_ = 0;
  bool peer_closed_ = false;
  bool stop_sent_ = false;
};

// A client that dies leaves quiet sessions behind, as the runtime notices only when a write fails. Stopping
// any session writes an event to all the others, so this opens and stops one, if there may be such orphans.
void clear_orphans(const ProcessPtr& process);

}  // namespace ep::daemon
