#pragma once

#include <deque>
#include <map>

#include "nettrace/block_builder.hpp"

namespace ep::daemon {

// When one source of a recording was on, and what each of those times stands for. A session does not start
// and stop at exact times, so the events outside them are left out.
class WindowGate {
 public:
  struct Opening {
    Timestamp from = 0;
    Timestamp until = never;
    double weight = 1;
    Nanos stands_for = 0;  // 0 if every event is recorded
  };

  // For the source. It may change the latest opening until that one's events are released.
  void open(const Opening& opening);
  Opening& latest() { return openings_.back(); }

  // For the pipeline, with events in time order. This adds the Window event that `event` needs before it, or
  // returns false if `event` is to be left out.
  bool admit(const nettrace::Event& event, nettrace::BlockBuilder& builder);
  // The time of the next closing that has not been written.
  Timestamp next_closing() const { return types_.empty() ? never : closing_->until; }
  void write_closing(nettrace::BlockBuilder& builder);
  // Any batch can start a file, so each one repeats the Window events.
  void begin_batch();

 private:
  struct Seen {
    nettrace::TypePtr type;
    bool is_announced = false;
  };

  std::deque<Opening> openings_;
  const Opening* closing_ = nullptr;  // the opening in which `types_` were seen
  std::map<uint64_t, Seen> types_;    // by key
};

}  // namespace ep::daemon
