// Which part of a method's IL each part of its machine code was compiled from.
#pragma once

#include "nettrace/own_events.hpp"

namespace ep::nettrace {

class MethodOffsets {
 public:
  // It holds up to the next entry's `native`.
  struct Entry {
    uint32_t native = 0;
    int32_t il = 0;  // negative in a prologue, an epilogue, and code that the compiler added
    auto operator<=>(const Entry&) const = default;
  };

  MethodOffsets() = default;
  explicit MethodOffsets(std::vector<Entry> entries);

  bool empty() const { return packed_.empty(); }
  size_t bytes() const { return packed_.size(); }
  // In the order of the machine code.
  std::vector<Entry> entries() const;

 private:
  Buffer packed_;  // varints, as a process has tens of thousands of these
};

struct OffsetsEvent {
  uint64_t method_id = 0;
  MethodOffsets offsets;  // empty if they are damaged or incomplete, or are of IL that a profiler replaced
};

OffsetsEvent decode_offsets(const Event& event);
// As a rundown event, which goes just before that of its method.
EncodedEvent encode_offsets(uint64_t method_id, const MethodOffsets& offsets);

}  // namespace ep::nettrace
