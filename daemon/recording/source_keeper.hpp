#pragma once

#include "daemon/sources/source.hpp"

namespace ep::daemon {

// A source that is stuck must not keep the others' events from the disk for longer than this.
constexpr Nanos longest_hold = second;

// Keeps a recording's sources open. It reopens those that end, and reports the time that they were closed as
// gaps.
class SourceKeeper {
 public:
  struct Handlers {
    std::function<void(size_t source, const nettrace::BlockPtr&)> block;
    std::function<void(size_t source, const nettrace::Gap&)> loss;
    std::function<void(const nettrace::Gap&)> outage;
    std::function<bool()> is_backed_up;  // may be empty
  };
  enum class Health : uint8_t { opening, streaming, failed, closed };

  SourceKeeper(ProcessPtr process, Handlers handlers);

  // Sources are numbered from 0, in the order of these calls.
  void add(std::function<SourcePtr()> make);
  // For a snapshot: a source that ends is not opened again, and its end is no gap.
  void open_only_once() { only_once_ = true; }
  // Opens the sources that are due. Call it again at the time that it returns, and whenever the process's
  // `changed` signal is notified.
  Timestamp open_due_sources();
  // For max_rate. EventPipe has no pause, and reading must never stop, so the sessions end for a while.
  void close_until(Timestamp time);
  // Stops all sources, and waits until they have ended.
  io::Task<> stop();
  void abort();

  Health health() const;
  bool is_spent() const;  // with open_only_once(): every source has ended
  bool is_streaming(size_t source) const { return slots_[source].opened_at != 0; }
  bool ever_streamed() const { return ever_streamed_; }
  // A source broke off while it was stopping, so its last events are missing.
  bool stop_failed() const { return stop_failed_; }
  std::vector<std::string> warnings() const;
  Timestamp complete_until(Timestamp now) const;

  // The latest source of this type, or null.
  template <typename T>
  T* find() const {
    for (const Slot& slot : slots_) {
      if (auto* source = dynamic_cast<T*>(slot.source.get())) return source;
    }
    return nullptr;
  }

 private:
  struct Slot {
    std::function<SourcePtr()> make;
    SourcePtr source;
    Timestamp opened_at = 0;
    Timestamp retry_at = 0;
    Backoff backoff{second, minute};
    std::optional<Error> failure;
    std::optional<nettrace::GapReason> outage;

    bool is_open() const { return source && !source->ended(); }
  };
  struct Outage {
    Timestamp untold_since = 0;
    Timestamp tell_at = 0;
  };

  void open(size_t index);
  void source_changed(Slot& slot);
  void source_ended(Slot& slot, std::optional<Error> failure);
  Timestamp report_outages(Timestamp now);

  ProcessPtr process_;
  Handlers handlers_;
  std::deque<Slot> slots_;
  std::map<nettrace::GapReason, Outage> outages_;
  Timestamp closed_until_ = 0;
  bool only_once_ = false;
  bool stopping_ = false;
  bool ever_streamed_ = false;
  bool stop_failed_ = false;
};

}  // namespace ep::daemon
