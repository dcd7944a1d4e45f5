#pragma once

#include "daemon/process/process.hpp"
#include "daemon/sources/cost.hpp"
#include "nettrace/block.hpp"

namespace ep::daemon {

// Tracks how far one app is from its limits on threads, open files and memory. Sources ask before they open,
// and again whenever the process's `changed` signal wakes them.
class Room : public std::enable_shared_from_this<Room> {
 public:
  explicit Room(ProcessPtr process);

  // Reads the limits, unless that has been done within `max_age`.
  io::Task<> look(Nanos max_age = 250 * millisecond);
  // Both fail with ENOSPC.
  io::Task<Status> admit(Cost cost);
  Status check_running(const Cost& cost) const;

  // Of the next session, which depends on what the process has had.
  Cost cost_of_session(bool with_rundown) const;
  void session_opened() { has_had_session_ = true; }
  // A session's buffer fills when it is not read, so it is kept to a part of the free memory.
  uint64_t affordable_buffer(uint64_t wanted) const;
  // Learns the heap's size and limit from the GC's events, and the size of a rundown.
  void observe(const nettrace::Block& block);

  const Limits& limits() const { return limits_; }
  Timestamp read_at() const { return read_at_; }
  const std::shared_ptr<LimitsReader>& reader() const { return reader_; }
  // Of the GC's hard limit, if the app has one.
  std::optional<Usage> heap() const;
  std::vector<std::string> warnings() const;

 private:
  io::Task<> refresh();
  io::Task<> follow();
  void note_heap_size(uint64_t bytes, Timestamp time);
  void tell_of_shortage();

  ProcessPtr process_;
  std::shared_ptr<LimitsReader> reader_;
  Limits limits_;
  Cost promised_;  // admitted since the limits were read
  Timestamp read_at_ = 0;
  bool reading_ = false;
  bool is_blind_ = false;  // the latest read showed nothing of the process
  bool has_had_session_ = false;
  int64_t methods_in_rundown_ = 0;  // the one that is being read
  int64_t most_methods_ = 0;
  bool following_ = false;
  io::Signal read_;

  uint64_t reported_heap_limit_ = 0;  // by the runtime's rundown
  std::optional<uint64_t> heap_after_gc_;
  std::optional<uint64_t> private_bytes_after_gc_;
  Timestamp last_gc_at_ = 0;
  uint64_t largest_heap_ = 0;
  uint64_t coming_growth_ =
      0;  // at the rate of the latest collection that left a larger heap than any before
  Timestamp growing_until_ = 0;
};

}  // namespace ep::daemon
