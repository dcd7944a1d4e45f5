#pragma once

#include "daemon/sources/attachment.hpp"
#include "daemon/sources/eventpipe/standby.hpp"
#include "daemon/sources/source.hpp"
#include "nettrace/stream_reader.hpp"

namespace ep::daemon {

struct SessionSettings {
  std::vector<config::Provider> providers;
  uint64_t buffer = 32 * mebibyte;
  uint64_t rundown_keywords = 0;
  bool stacks = false;
  // It has longer deadlines and the whole of `buffer`, and is read only as fast as its sinks take it.
  bool of_heap_snapshot = false;
  bool lossless = false;
  bool operator==(const SessionSettings&) const = default;
};

// Settings that enable nothing, for a session that is opened only to be stopped.
SessionSettings empty_session();

// One EventPipe session. It opens only if the app has room, and stops by itself when the room runs out. It
// reads without pause until the stream ends, and closes it on any other way out.
class Session : public Source {
 public:
  Session(AttachmentPtr attachment, SessionSettings settings);

  // Stops the session this long after it has opened. With 0 it still opens, and then stops at once.
  void stop_after(Nanos length) { stop_after_ = length; }
  // The header comes only when the runtime is running, so not while it is suspended at its start. The
  // `changed` handler is called when it arrives.
  bool has_header() const { return reader_.has_header(); }
  const nettrace::TraceHeader& header() const { return reader_.header(); }
  uint64_t lost() const { return reader_.lost(); }
  // How many threads have written to it. The runtime keeps some memory for each until the session ends.
  uint64_t threads_seen() const { return reader_.threads_begun(); }
  const SessionSettings& settings() const { return settings_; }
  const ipc::Client::Shortfalls& shortfalls() const { return shortfalls_; }

  std::vector<std::string> warnings() const override;
  bool is_mute() const override;
  Timestamp complete_until(Timestamp now) const override;

 private:
  io::Task<Status> run() override;
  void on_abort() override;
  Cost cost() const;
  Nanos extra_time() const;
  io::Task<> wait_for_heap_snapshot();
  io::Task<Result<uint64_t>> open();
  io::Task<Status> read_to_end();
  Status handle_input();
  void adopt_clock();
  void note_load(const nettrace::Block& block);
  void note_waits(const nettrace::Block& block);
  Status conclude(Status status);
  io::Task<bool> wait_until_safe_to_stop();
  io::Task<> stop_when_due(uint64_t session_id);
  void close();

  AttachmentPtr attachment_;
  SessionSettings settings_;
  Nanos stop_after_ = never;
  ipc::Client::Shortfalls shortfalls_;
  std::optional<standby::GuardedStream> guard_;
  io::StreamPtr stream_;
  nettrace::StreamReader reader_{nettrace::StreamReader::Numbering::from_one};
  Timestamp requested_at_ = 0;
  Timestamp last_read_at_ = 0;
  Timestamp last_event_at_ = 0;
  Status room_;  // the shortage that made it stop
  bool peer_closed_ = false;
  bool stop_sent_ = false;
  std::shared_ptr<analysis::OpenWaits> waits_;  // while it is open, if it has the contention events

  uint64_t granted_buffer_ = 0;
  uint64_t reported_lost_ = 0;
  uint64_t recent_load_ = 0;  // an upper bound on the buffer space that the last second's events used
  Timestamp load_counted_since_ = 0;
  bool may_have_overflowed_ = false;
};

}  // namespace ep::daemon
