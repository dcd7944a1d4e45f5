#pragma once

#include "nettrace/stream_reader.hpp"

namespace ep::nettrace {

// Frames built blocks as a nettrace stream, appending to a buffer that the caller empties.
//
// All rows go under one made-up capture thread (each keeps its real thread id), numbered without a break. So
// a reader sees a loss exactly where skip_numbers() puts one.
class StreamWriter {
 public:
  StreamWriter() = default;
  // To go on with a stream of which `length` bytes exist.
  explicit StreamWriter(uint64_t length);

  void write_header(const TraceHeader& header, Buffer& out);
  // With the metadata and stacks that it needs.
  void write_block(const Block& block, Buffer& out);
  void write_end(Buffer& out);
  void skip_numbers(uint64_t lost);

  uint64_t length() const { return length_; }
  Timestamp latest() const { return latest_; }

 private:
  void write_metadata(const Block& block, Buffer& out);
  void write_stacks(const StackTable& table, Buffer& out);
  void write_object(std::string_view name, Bytes head, Bytes tail, Buffer& out);

  uint64_t length_ = 0;
  uint64_t capture_thread_ = 0x7FFF0000;  // above any real thread id
  uint32_t pointer_size_ = 8;
  uint32_t sequence_ = 0;
  Timestamp latest_ = 0;
  bool has_stacks_ = false;
  std::vector<bool> defined_;
};

}  // namespace ep::nettrace
