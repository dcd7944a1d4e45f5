#pragma once

#include <optional>
#include <string_view>

#include "base/time.hpp"
#include "ipc/messages.hpp"

namespace ep::daemon {

bool asks_to_be_suspended(const ipc::Environment& environment);

// How far a runtime is in its start, while it is fragile. A session may be opened at any time, but:
// - stopping one in a runtime that is suspended, or not yet whole, can crash it;
// - counters, meters and DiagnosticSource can deadlock with its first static constructors.
// The sign of progress is its command line, which is only the host's path until it is about to call Main.
class StartUp {
 public:
  // `began` is when it made its socket or, if that is not known, now.
  void found(Timestamp began, Timestamp now, bool suspends);
  void saw_command_line(std::string_view command_line, Timestamp now);
  // A session's stream has its header only once the runtime is running.
  void saw_header(Timestamp now);
  void resuming() { resumed_ = true; }

  bool awaits_main(Timestamp now) const;
  Timestamp may_stop_sessions_at() const;
  // When its first static constructors have very likely run.
  Timestamp over_at() const;
  // While it waits to be resumed, none of its code runs.
  bool is_suspended() const { return suspends_ && !resumed_ && header_at_ == never && main_at_ == never; }

 private:
  Timestamp began_ = 0;
  Timestamp found_at_ = 0;
  Timestamp header_at_ = never;
  Timestamp main_at_ = never;
  bool suspends_ = false;
  bool resumed_ = false;
  std::optional<size_t> command_line_size_;
};

}  // namespace ep::daemon
