#include "nettrace/stream_writer.hpp"

#include <algorithm>
#include <ctime>

#include "nettrace/framing.hpp"

namespace ep::nettrace {
namespace {

void put_varint(Buffer& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<uint8_t>(value | 0x80));
  out.push_back(static_cast<uint8_t>(value));
}

void put_object_type(Buffer& out, std::string_view name, uint32_t version) {
  put_bytes(out, as_bytes(object_opening));
  put<uint32_t>(out, version);
  put<uint32_t>(out, version);
  put<uint32_t>(out, static_cast<uint32_t>(name.size()));
  put_bytes(out, as_bytes(name));
  out.push_back(end_of_object);
}

Buffer rows_header(const Block& block) {
  Buffer out;
  put<uint16_t>(out, rows_header_size);
  put<uint16_t>(out, 1);  // compressed
  put<Timestamp>(out, block.first);
  put<Timestamp>(out, block.last);
  return out;
}

}  // namespace

StreamWriter::StreamWriter(uint64_t length) : length_(length) {
  capture_thread_ += 1 + length % 0xFFFE;  // differs from the id of earlier rows, even appended ones
}

void StreamWriter::write_header(const TraceHeader& header, Buffer& out) {
  const size_t before = out.size();
  put_bytes(out, as_bytes(stream_magic));
  put_object_type(out, "Trace", 4);
  // The date has only milliseconds, so the time that goes with it moves back by the rest.
  const UtcTime utc = std::max<UtcTime>(header.utc, 0);
  const time_t seconds = utc / second;
  tm date{};
  gmtime_r(&seconds, &date);
  for (const int part : {date.tm_year + 1900, date.tm_mon + 1, date.tm_wday, date.tm_mday, date.tm_hour,
                         date.tm_min, date.tm_sec, static_cast<int>(utc % second / millisecond)}) {
    put<uint16_t>(out, static_cast<uint16_t>(part));
  }
  put<Timestamp>(out, std::max<Timestamp>(header.time - utc % millisecond, 0));
  put<int64_t>(out, second);
  for (const uint32_t number : {header.pointer_size, header.pid, header.processors})
    put<uint32_t>(out, number);
  put<uint32_t>(out, static_cast<uint32_t>(header.sampling_interval));
  out.push_back(end_of_object);
  length_ += out.size() - before;
  pointer_size_ = header.pointer_size;
}

void StreamWriter::write_object(std::string_view name, Bytes head, Bytes tail, Buffer& out) {
  const size_t before = out.size();
  put_object_type(out, name, 2);
  put<uint32_t>(out, static_cast<uint32_t>(head.size() + tail.size()));
  out.resize(out.size() + -(length_ + out.size() - before) % 4);
  put_bytes(out, head);
  put_bytes(out, tail);
  out.push_back(end_of_object);
  length_ += out.size() - before;
}

void StreamWriter::write_metadata(const Block& block, Buffer& out) {
  defined_.resize(std::max(defined_.size(), block.types->size()));
  Buffer rows;
  for (const uint32_t id : block.used_types) {
    if (defined_[id]) continue;
    defined_[id] = true;
    const Buffer& definition = (*block.types)[id]->definition;
    const bool is_first = rows.empty();
    rows.push_back(row_flag::sorted | row_flag::payload_size);
    put_varint(rows, is_first ? static_cast<uint64_t>(block.first) : 0);
    put_varint(rows, definition.size() + 4);
    put<uint32_t>(rows, id);
    put_bytes(rows, definition);
  }
  if (!rows.empty()) write_object(metadata_block, rows_header(block), rows, out);
}

void StreamWriter::write_stacks(const StackTable& table, Buffer& out) {
  Buffer content;
  if (has_stacks_) {
    // A sequence point lets stack ids start again.
    put<Timestamp>(content, latest_);
    put<uint32_t>(content, 0);
    write_object(sequence_point_block, content, {}, out);
    content.clear();
  }
  has_stacks_ = true;
  put<uint32_t>(content, table.first_id);
  put<uint32_t>(content, static_cast<uint32_t>(table.stacks.size()));
  for (const Stack stack : table.stacks) {
    put<uint32_t>(content, static_cast<uint32_t>(stack.size()) * pointer_size_);
    if (pointer_size_ == 8) {
      put_bytes(content, {reinterpret_cast<const uint8_t*>(stack.data()), stack.size_bytes()});
    } else {
      for (const uint64_t address : stack) put<uint32_t>(content, static_cast<uint32_t>(address));
    }
  }
  write_object(stack_block, content, {}, out);
}

void StreamWriter::write_block(const Block& block, Buffer& out) {
  if (block.events == 0) return;  // TraceEvent rejects an empty block
  write_metadata(block, out);
  if (block.stacks) write_stacks(*block.stacks, out);

  // The first row gains the sequence number, and the others follow from it.
  Cursor rows(block.rows);
  Buffer head = rows_header(block);
  head.push_back(rows.u8() | row_flag::sequence);
  put_varint(head, rows.varint());
  put_varint(head, sequence_);
  put_varint(head, capture_thread_);
  put_varint(head, 0xFFFFFFFF);  // no processor, as the runtime has it on Linux
  write_object(event_block, head, rows.rest(), out);
  sequence_ += block.events;
  latest_ = std::max(latest_, block.last);
}

void StreamWriter::skip_numbers(uint64_t lost) {
  sequence_ += static_cast<uint32_t>(std::min<uint64_t>(lost, std::numeric_limits<int32_t>::max()));
}

void StreamWriter::write_end(Buffer& out) {
  out.push_back(end_of_stream);
  ++length_;
}

}  // namespace ep::nettrace
