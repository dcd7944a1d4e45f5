#pragma once

#include <functional>

#include "nettrace/merger.hpp"
#include "nettrace/stream_reader.hpp"

namespace ep::nettrace {

// From the bytes of a stored stream, split in any way, to its events in time order.
//
//   decoder.stream().feed(bytes);                    // or prepare() and commit(); at the end, finish()
//   while (const Event* event = decoder.next()) ...
class Decoder {
 public:
  StreamReader& stream() { return stream_; }
  const StreamReader& stream() const { return stream_; }
  // No more bytes will come, so the events still held can go.
  void finish() { finished_ = true; }

  // Blocks that `takes` accepts are not put in order, and their events are not given.
  void divert(std::function<bool(const Block&)> takes) { takes_ = std::move(takes); }

  // Null when it needs more bytes, or at the end.
  const Event* next() {
    const Event* event = merger_.next(release_until_);
    return event != nullptr ? event : read_on();
  }

 private:
  const Event* read_on();

  StreamReader stream_;
  Merger merger_;
  std::function<bool(const Block&)> takes_;
  Timestamp release_until_ = 0;
  bool finished_ = false;
};

}  // namespace ep::nettrace
