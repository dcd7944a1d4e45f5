#include "nettrace/core_piece.hpp"

namespace ep::nettrace {
namespace {

constexpr uint32_t core_piece_id = 41;

}  // namespace

EncodedEvent encode(const CorePiece& piece) {
  static const TypePtr type = make_event_type({.provider = own_provider,
                                               .id = core_piece_id,
                                               .name = "CorePiece",
                                               .layout = "u64 Offset, u64 Total"});
  EncodedEvent event{type, {}};
  put<uint64_t>(event.payload, piece.offset);
  put<uint64_t>(event.payload, piece.total);
  put_bytes(event.payload, piece.bytes);
  return event;
}

bool is_core_piece(const EventType& type) {
  return type.id == core_piece_id && type.provider == own_provider;
}

CorePiece decode_core_piece(const Event& event) {
  Cursor in(event.payload);
  return {in.u64(), in.u64(), in.rest()};
}

}  // namespace ep::nettrace
