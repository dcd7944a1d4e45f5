// What a recording hands to its sinks. All of it is immutable, and shared between their threads.
#pragma once

#include "nettrace/block.hpp"
#include "nettrace/own_events.hpp"

namespace ep::nettrace {

class MethodMap;

// Where batches come from.
struct Origin {
  ProcessIdentity process;
  uint32_t pointer_size = 8;
  uint32_t processors = 1;
  std::shared_ptr<const MethodMap> names;  // null with `rundown: false`
};

// Batches of one origin must come from one BlockBuilder. Read one with
//   for (RowReader rows(batch.block); rows.next();) use(rows.row());
struct Batch {
  Block block;                      // in time order; it has no events when the batch only tells of gaps
  std::vector<Gap> gaps;            // before its events
  std::vector<ThreadName> threads;  // of its events, where known
  Nanos utc_offset = 0;             // add to an event's time for UTC

  // The time of its first event. For a batch of only gaps it is `block.first` if that is set, and otherwise
  // now.
  Timestamp start() const { return block.first != never ? block.first : monotonic_now(); }
  bool is_blank() const { return block.events == 0 && gaps.empty(); }
  size_t memory_bytes() const;
};

using OriginPtr = std::shared_ptr<const Origin>;
using BatchPtr = std::shared_ptr<const Batch>;

}  // namespace ep::nettrace
