#include "nettrace/block.hpp"

#include <algorithm>

namespace ep::nettrace {

void RowReader::read_uncompressed() {
  const uint32_t size = in_.u32();
  Cursor row(in_.take(size));
  in_.skip(std::min<size_t>(-size % 4, in_.remaining()));
  const uint32_t id_and_mark = row.u32();
  row_.sorted = (id_and_mark >> 31) != 0;
  set_type(id_and_mark & 0x7FFFFFFF);
  row_.sequence = row.u32();
  row_.thread = row.u64();
  row_.capture_thread = row.u64();
  row.u32();  // processor
  set_stack(row.u32());
  ticks_ = row.u64();
  row_.activity = row.read<Guid>();
  row_.related_activity = row.read<Guid>();
  row_.payload = row.take(row.u32());
  if (!row.ok()) in_.fail();
}

Repeats RowReader::scan_repeats(Timestamp until, size_t max_bytes) {
  if (!block_->compressed || block_->scale.nanos_per_tick != 1 || until < row_.time) return {};
  const Bytes start = in_.rest();
  const auto room = static_cast<uint64_t>(std::min(until, max_timestamp) - row_.time);
  // Locals, so that the loop runs in registers.
  const size_t payload_size = payload_size_;
  Cursor in(start.first(std::min(start.size(), max_bytes)));
  const size_t available = in.remaining();
  size_t left = available;
  uint64_t elapsed = 0;
  uint32_t count = 0;
  while (!in.at_end() && in.u8() == 0) {
    const uint64_t delta = in.varint();
    in.skip(payload_size);
    if (!in.ok() || delta > room - elapsed) break;
    elapsed += delta;
    left = in.remaining();
    ++count;
  }
  ticks_ += elapsed;
  row_.time += static_cast<Nanos>(elapsed);
  row_.sequence += count;
  return {in_.take(available - left), count, row_.time};
}

}  // namespace ep::nettrace
