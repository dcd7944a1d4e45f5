#pragma once

#include "daemon/sources/attachment.hpp"

namespace ep::daemon {

// Gives a recording what the system says of its process: Resources events while it runs, and an Exit event.
// It is not a source, because it opens nothing in the app and so goes on while the sources are held back.
class SystemLog : public std::enable_shared_from_this<SystemLog> {
 public:
  using Emit = std::function<void(const nettrace::BlockPtr&)>;

  SystemLog(AttachmentPtr attachment, Emit emit)
      : attachment_(std::move(attachment)), emit_(std::move(emit)) {}

  void start(const config::Policy& policy);
  // Writes how the process ended, if it has. `emit` is not called after this.
  io::Task<> finish(Timestamp time);

 private:
  io::Task<> follow_resources();
  void write(const nettrace::EncodedEvent& event, Timestamp time) const;

  AttachmentPtr attachment_;
  Emit emit_;
  bool wants_exit_ = false;
  bool finished_ = false;
  bool asked_for_exit_ = false;
  io::Signal wake_;
};

}  // namespace ep::daemon
