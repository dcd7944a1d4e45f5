// An event block and the reader of its rows.
//
// A compressed row is a flags byte, then the fields that differ from the row before (all zero at the start of
// a block), a varint time delta among them, then the payload.
#pragma once

#include "nettrace/event.hpp"

namespace ep::nettrace {

namespace row_flag {
constexpr uint8_t type = 0x01;
constexpr uint8_t sequence = 0x02;  // with the capture thread and the processor
constexpr uint8_t thread = 0x04;
constexpr uint8_t stack = 0x08;
constexpr uint8_t activity = 0x10;
constexpr uint8_t related_activity = 0x20;
constexpr uint8_t sorted = 0x40;  // nothing later in the stream is older than this row
constexpr uint8_t payload_size = 0x80;
}  // namespace row_flag

// A later time can only come from a damaged stream. The margin keeps sums and differences of times from
// overflowing.
constexpr Timestamp max_timestamp = Timestamp{1} << 61;

// By metadata id. A table is never changed once a block refers to it.
using TypeTable = std::vector<TypePtr>;

struct StackTable {
  uint32_t first_id = 1;
  std::vector<Stack> stacks;
  std::vector<std::vector<uint64_t>> frames;  // what the stacks point into

  // Empty for an unknown id.
  Stack find(uint32_t id) const { return id - first_id < stacks.size() ? stacks[id - first_id] : Stack{}; }
};

// From a stream's ticks to our nanoseconds.
struct TimeScale {
  double nanos_per_tick = 1;
  Nanos shift = 0;

  Timestamp convert(uint64_t ticks) const {
    if (ticks > static_cast<uint64_t>(max_timestamp)) [[unlikely]]
      return never;
    if (nanos_per_tick == 1) [[likely]]
      return static_cast<Timestamp>(ticks) + shift;
    const double nanos = static_cast<double>(ticks) * nanos_per_tick;
    return nanos < static_cast<double>(max_timestamp) ? static_cast<Timestamp>(nanos) + shift : never;
  }
};

struct Row : Event {
  uint32_t type_id = 0;  // `type` is null when this id was never defined
  uint32_t sequence = 0;
  uint64_t capture_thread = 0;
  bool sorted = false;
};

// Rows that differ from the one before only in time and payload. A flood is made of them, and they can be
// copied without being decoded.
struct Repeats {
  Bytes rows;
  uint32_t count = 0;
  Timestamp last = 0;
};

struct Block;

class RowReader {
 public:
  explicit RowReader(const Block& block);

  // False at the end, and at damage.
  bool next();
  const Row& row() const { return row_; }
  bool damaged() const { return !in_.ok(); }

  // Moves past the repeats that follow, while they are no later than `until` and within about `max_bytes`.
  Repeats skip_repeats(Timestamp until, size_t max_bytes) {
    return in_.at_end() || in_.peek() != 0 ? Repeats() : scan_repeats(until, max_bytes);
  }

  size_t remaining_bytes() const { return in_.remaining(); }
  // Leaves the last `count` bytes unread.
  void drop_tail(size_t count) { in_ = Cursor(in_.rest().first(in_.remaining() - count)); }
  // Looks up the row's type again, after a type has been added to the block's table.
  void refresh_type() { set_type(row_.type_id); }

 private:
  void read_changed_fields(Cursor& in, uint8_t flags);
  void read_uncompressed();
  Repeats scan_repeats(Timestamp until, size_t max_bytes);
  void set_type(uint64_t id);
  void set_stack(uint64_t id);

  const Block* block_;
  Cursor in_;
  Row row_;
  uint64_t ticks_ = 0;
  size_t payload_size_ = 0;
};

struct TypeCount {
  uint32_t type_id = 0;
  uint32_t events = 0;
};

// Immutable once shared. It refers to all that its rows need, so any block can be dropped or start a file.
struct Block {
  Buffer rows;
  Bytes lent_rows;  // instead of `rows`; see StreamReader::lend_rows()
  bool compressed = true;
  TimeScale scale;
  std::shared_ptr<const TypeTable> types;
  std::shared_ptr<const StackTable> stacks;
  uint32_t events = 0;
  Timestamp first = never;
  Timestamp last = 0;
  // Of a block that was read: a reader at the start of each run of rows that are in time order.
  std::vector<RowReader> runs;
  // Of a block that was read: what it holds, so that a reader can count it or pass it by without decoding it.
  std::vector<TypeCount> type_counts;
  // Of a block that was built: the metadata ids of its rows.
  std::vector<uint32_t> used_types;
};

using BlockPtr = std::shared_ptr<const Block>;

inline RowReader::RowReader(const Block& block)
    : block_(&block), in_(block.lent_rows.empty() ? block.rows : block.lent_rows) {}

[[gnu::always_inline]] inline void RowReader::read_changed_fields(Cursor& in, uint8_t flags) {
  if ((flags & row_flag::type) != 0) set_type(in.varint());
  if ((flags & row_flag::sequence) != 0) {
    row_.sequence += static_cast<uint32_t>(in.varint());
    row_.capture_thread = in.varint();
    in.varint();
  }
  if ((flags & row_flag::thread) != 0) row_.thread = in.varint();
  if ((flags & row_flag::stack) != 0) set_stack(in.varint());
  ticks_ += in.irregular_varint();
  if ((flags & row_flag::activity) != 0) row_.activity = in.read<Guid>();
  if ((flags & row_flag::related_activity) != 0) row_.related_activity = in.read<Guid>();
  if ((flags & row_flag::payload_size) != 0) payload_size_ = in.varint();
}

[[gnu::always_inline]] inline bool RowReader::next() {
  if (in_.at_end()) return false;
  if (block_->compressed) [[likely]] {
    Cursor in(in_.rest());  // a local, which the compiler can keep in registers
    const uint8_t flags = in.u8();
    row_.sorted = (flags & row_flag::sorted) != 0;
    ++row_.sequence;
    read_changed_fields(in, flags);
    row_.payload = in.take(payload_size_);
    in_.catch_up_with(in);
  } else {
    read_uncompressed();
  }
  row_.time = block_->scale.convert(ticks_);
  return in_.ok();
}

inline void RowReader::set_type(uint64_t id) {
  row_.type_id = static_cast<uint32_t>(id);
  row_.type = block_->types && id < block_->types->size() ? (*block_->types)[id].get() : nullptr;
}

inline void RowReader::set_stack(uint64_t id) {
  if (block_->stacks) row_.stack = block_->stacks->find(static_cast<uint32_t>(id));
}

}  // namespace ep::nettrace
