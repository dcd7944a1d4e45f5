// Reads nettrace version 6, which can hold several processes.
//
//   stream = "Nettrace", u32 0, u32 major, u32 minor, blocks
//   block  = u24 size, u8 kind, content
#pragma once

#include <functional>

#include "nettrace/stream_reader.hpp"
#include "nettrace/version6_types.hpp"

namespace ep::nettrace {

constexpr std::string_view version6_magic{"Nettrace\0\0\0\0", 12};

class Version6Reader {
 public:
  struct Handlers {
    // Events come in time order. `thread_name` is empty if the file has none.
    std::function<void(uint32_t pid, const Event& event, const std::string& thread_name)> event;
    std::function<void(uint32_t pid, uint64_t events)> lost;
  };

  explicit Version6Reader(Handlers handlers) : handlers_(std::move(handlers)) {}

  // Takes the next bytes. After a failure, call only finish().
  Status feed(Bytes bytes);
  // Gives the events that are still held.
  void finish() { release_until(never); }

  // It is known before the first event.
  const TraceHeader& header() const { return header_; }
  bool ended() const { return ended_; }

 private:
  struct Thread {
    uint32_t pid = 0;
    uint64_t id = 0;
    std::string name;
  };
  struct Labels {
    Guid activity;
    Guid related_activity;
  };
  struct Numbering {
    uint32_t last = 0;
    uint32_t pid = 0;  // of its latest event
  };
  struct Row {
    uint64_t type = 0;
    uint32_t sequence = 0;
    uint64_t thread = 0;
    uint64_t capture_thread = 0;
    uint64_t stack = 0;
    uint64_t ticks = 0;
    uint64_t labels = 0;
    uint64_t payload_size = 0;
    bool sorted = false;
  };
  // An event that waits for earlier ones of other threads.
  struct Held {
    Timestamp time = 0;
    TypePtr type;
    std::shared_ptr<const Thread> thread;
    std::shared_ptr<const std::vector<uint64_t>> stack;
    Labels labels;
    Buffer payload;
  };

  Status read_block(uint8_t kind, Cursor& in);
  Status read_trace(Cursor& in);
  void read_metadata(Cursor& in);
  void read_stacks(Cursor& in);
  void read_threads(Cursor& in);
  void read_labels(Cursor& in);
  void read_sequence_point(Cursor& in);
  Status read_events(Cursor& in);
  static void read_compressed_row(Cursor& in, Row& row);
  static void read_plain_row(Cursor& in, Row& row);
  Status hold(const Row& row, Bytes payload);
  void note_last_number(uint64_t thread, uint32_t number);
  void release_until(Timestamp time);

  Handlers handlers_;
  Buffer unread_;
  uint64_t offset_ = 0;
  bool has_header_ = false;
  bool ended_ = false;
  TraceHeader header_;
  TimeScale scale_;

  std::unordered_map<uint64_t, Version6Type> types_;
  std::unordered_map<uint64_t, std::shared_ptr<const Thread>> threads_;
  std::unordered_map<uint64_t, std::shared_ptr<const std::vector<uint64_t>>> stacks_;
  std::unordered_map<uint64_t, Labels> labels_;
  std::unordered_map<uint64_t, Numbering> numberings_;  // by capture thread
  size_t metadata_bytes_ = 0;
  size_t stack_bytes_ = 0;

  std::vector<Held> held_;
  size_t held_bytes_ = 0;
  Timestamp sorted_until_ = 0;
  Buffer scratch_;
};

}  // namespace ep::nettrace
