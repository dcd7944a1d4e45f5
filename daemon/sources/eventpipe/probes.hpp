// Sessions that are opened only for what opening or stopping them does.
#pragma once

#include "nettrace/block.hpp"

namespace ep::daemon {

struct Attachment;

// A client that dies leaves quiet sessions behind, as the runtime notices only when a write fails. Stopping
// any session writes an event to all the others, so a sweep opens one and stops it.
class Orphans {
 public:
  explicit Orphans(bool may_exist) : may_exist_(may_exist) {}

  void suspect() { may_exist_ = true; }
  // Does nothing unless there may be some.
  void sweep(const std::shared_ptr<Attachment>& attachment);
  // `never` during a sweep.
  Timestamp gone_at() const { return gone_at_; }

 private:
  bool may_exist_;
  Timestamp gone_at_ = 0;
};

// An app can be built without EventSource. It then accepts sessions for such providers, and sends nothing.
class EventSourceCheck {
 public:
  void observe(const nettrace::Block& block);
  // From .NET 8 on, the EventSource System.Runtime answers each session with an event, so this opens one.
  void test(const std::shared_ptr<Attachment>& attachment);

  bool is_settled() const { return state_ == State::on || state_ == State::off; }
  bool is_off() const { return state_ == State::off; }

 private:
  enum class State : uint8_t { unknown, being_tested, on, off };
  State state_ = State::unknown;
};

// While another session has the runtime's provider, the keywords of one that has stopped stay on until that
// provider is next enabled. The app then prepares each such event for nobody. This opens and stops a session
// to end that.
void drop_stale_keywords(const std::shared_ptr<Attachment>& attachment);

}  // namespace ep::daemon
