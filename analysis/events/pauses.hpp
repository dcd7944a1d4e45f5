// Finds the pauses for garbage collection among the runtime's suspension events.
#pragma once

#include <algorithm>
#include <map>
#include <optional>

#include "analysis/events/runtime_events.hpp"

namespace ep::analysis {

struct Pause {
  Timestamp start = 0;
  Nanos length = 0;                 // from the request to suspend until the threads run again
  std::optional<Nanos> suspension;  // the part spent waiting for them to stop
};

// Several threads can ask for a suspension at once, such as a collection and the runtime's sampler, and then
// take turns. A background collection is restarted by another thread than the one that suspended for it.
class PauseTracker {
 public:
  // Takes the events of one process in time order, and gives a pause at the event that ends it.
  std::optional<Pause> observe(const nettrace::Event& event) {
    switch (event.type->kind) {
      case nettrace::Kind::suspend_begin:
        if (requested_.size() + restarting_.size() >= max_threads) reset();
        requested_[event.thread] = {decode_suspend_begin(event).for_gc, {.start = event.time}};
        break;
      case nettrace::Kind::suspend_end:
        current_ = take(requested_, event.thread);
        if (current_) current_->pause.suspension = event.time - current_->pause.start;
        break;
      case nettrace::Kind::restart_begin:
        if (current_) restarting_[event.thread] = *current_;
        current_.reset();
        break;
      case nettrace::Kind::restart_end:
        return finish(event);
      default:
        break;
    }
    return std::nullopt;
  }

  // After a loss of events, so that the start of one pause is not paired with the end of another.
  void reset() { *this = {}; }

 private:
  struct Suspension {
    bool for_gc = false;
    Pause pause;
  };
  using ByThread = std::map<uint64_t, Suspension>;
  static constexpr size_t max_threads = 1024;

  static std::optional<Suspension> take(ByThread& from, uint64_t thread) {
    const auto entry = from.extract(thread);
    return entry.empty() ? std::nullopt : std::optional(entry.mapped());
  }

  // A session may have asked for only some of the four events.
  std::optional<Pause> finish(const nettrace::Event& event) {
    std::optional<Suspension> ended = take(restarting_, event.thread);
    if (!ended) ended = take(requested_, event.thread);
    if (!ended) ended.swap(current_);
    if (!ended || !ended->for_gc) return std::nullopt;
    // A request made during another collection's pause had to wait for that pause. That time has already been
    // counted, so it is subtracted.
    Pause& pause = ended->pause;
    const Nanos overlap = std::max<Nanos>(std::min(last_end_, event.time) - pause.start, 0);
    pause.start += overlap;
    if (pause.suspension) pause.suspension = std::max<Nanos>(*pause.suspension - overlap, 0);
    pause.length = event.time - pause.start;
    last_end_ = event.time;
    return pause;
  }

  ByThread requested_;
  std::optional<Suspension> current_;
  ByThread restarting_;
  Timestamp last_end_ = 0;
};

}  // namespace ep::analysis
