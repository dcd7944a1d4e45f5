// Cuts a nettrace stream into blocks, however its bytes arrive, and counts the events that it lacks.
//
//   stream = "Nettrace", i32 20, "!FastSerialization.1", Trace object, block objects, 01
//   object = 05 05 01, i32 version, i32 lowest reader version, i32 length, type name, 06, body, 06
//   a block's body = i32 size, padding to a multiple of 4 in the stream, content
#pragma once

#include <unordered_map>

#include "nettrace/block.hpp"

namespace ep::nettrace {

struct TraceHeader {
  UtcTime utc = 0;     // 0 when the header's date is impossible
  Timestamp time = 0;  // the same moment, on the events' clock
  uint32_t pointer_size = 8;
  uint32_t pid = 0;
  uint32_t processors = 1;
  Nanos sampling_interval = millisecond;

  Nanos utc_offset() const { return utc - time; }
};

// A Windows SYSTEMTIME. It gives 0 for an impossible date.
UtcTime read_date(Cursor& in);

class StreamReader {
 public:
  enum class Step : uint8_t { need_more, header, block, sequence_point, end, failed };

  // In a live session each thread counts from 1, so a higher first number is a loss. A file may start
  // anywhere.
  enum class Numbering : uint8_t { from_one, from_anywhere };
  explicit StreamReader(Numbering numbering = Numbering::from_anywhere) : numbering_(numbering) {}

  // Read into prepare(), then commit() what came.
  std::span<uint8_t> prepare(size_t size);
  void commit(size_t size) { filled_ += size; }
  void feed(Bytes bytes);
  // Gives back the memory of a large read.
  void shrink();

  Step next();
  // For a second look at a stream: steps over all stacks, and all event blocks but these (ascending).
  void keep_only(std::span<const uint64_t> event_blocks) { kept_blocks_ = event_blocks; }
  // Saves a copy of each block's rows. A block is then valid only until the next prepare() or feed().
  void lend_rows() { lends_rows_ = true; }
  // The number of the latest event block.
  uint64_t event_block_number() const { return event_block_number_; }

  bool has_header() const { return has_header_; }
  const TraceHeader& header() const { return header_; }
  // Moves the times of all later events, for a process whose clock is not ours.
  void shift_times(Nanos shift) { scale_.shift = shift; }
  // The stream's own count of ticks, rounded up.
  Timestamp to_ticks(Timestamp time) const;
  BlockPtr take_block() { return std::move(block_); }
  // No event still to come is older than this.
  Timestamp sorted_until() const { return sorted_until_; }
  uint64_t lost() const { return lost_; }
  // How many threads have sent an event with sequence number 1.
  uint64_t threads_begun() const { return threads_begun_; }
  // The length of the stream up to the end of its last whole object, without the end tag.
  uint64_t whole_bytes() const { return offset_; }
  uint32_t next_free_type_id() const { return static_cast<uint32_t>(types_->size()); }
  bool ended() const { return ended_; }
  const std::optional<Error>& error() const { return error_; }

 private:
  Step read_header(Cursor& in);
  Step read_object(Cursor& in);
  Status read_content(std::string_view name, Bytes content, Step& step);
  Status read_metadata(Bytes content);
  Status read_stacks(Bytes content);
  Status read_events(Bytes content);
  Status read_sequence_point(Bytes content);
  void note_sequence(uint64_t thread, uint32_t first, uint32_t last);
  void define_unknown_type(uint32_t id);
  Step stop(std::string_view cause);

  Buffer buffer_;
  size_t consumed_ = 0;
  size_t filled_ = 0;
  uint64_t offset_ = 0;

  Numbering numbering_;
  bool has_header_ = false;
  bool ended_ = false;
  bool lends_rows_ = false;
  std::optional<Error> error_;
  TraceHeader header_;
  TimeScale scale_;

  std::shared_ptr<const TypeTable> types_ = std::make_shared<TypeTable>(1);
  size_t metadata_bytes_ = 0;
  std::shared_ptr<StackTable> stacks_;
  size_t stack_bytes_ = 0;
  std::unordered_map<uint64_t, uint32_t> last_sequence_;
  std::vector<uint32_t> events_by_type_;  // of the block being read; all zero between blocks

  std::optional<std::span<const uint64_t>> kept_blocks_;
  uint64_t event_block_number_ = 0;
  BlockPtr block_;
  Timestamp sorted_until_ = 0;
  uint64_t lost_ = 0;
  uint64_t threads_begun_ = 0;
};

}  // namespace ep::nettrace
