// A core travels from its source to the sinks as events of this type, and the sinks write only their bytes.
// So no stored trace holds one.
#pragma once

#include "nettrace/own_events.hpp"

namespace ep::nettrace {

struct CorePiece {
  uint64_t offset = 0;
  uint64_t total = 0;  // the size of the whole core
  Bytes bytes;
};

EncodedEvent encode(const CorePiece& piece);
bool is_core_piece(const EventType& type);
CorePiece decode_core_piece(const Event& event);

}  // namespace ep::nettrace
