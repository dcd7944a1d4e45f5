#pragma once

#include "daemon/sources/eventpipe/session_source.hpp"

namespace ep::daemon {

// Keeps some session open in a process. A crash shows only in an open session, and a recording that is
// throttled or between runs has none.
class ExitWatch {
 public:
  explicit ExitWatch(AttachmentPtr attachment) : attachment_(std::move(attachment)) {}

  void set_wanted(bool wanted);
  void abort();

 private:
  void keep_open();

  AttachmentPtr attachment_;
  std::shared_ptr<SessionSource> source_;
  io::Alarm check_{[this] { keep_open(); }};
};

}  // namespace ep::daemon
