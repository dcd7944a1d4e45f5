#include "nettrace/method_offsets.hpp"

#include <algorithm>

namespace ep::nettrace {
namespace {

// The runtime cuts a longer list short, and the code of the missing entries would get their neighbours' IL.
constexpr size_t runtime_offsets_limit = 7000;
constexpr uint32_t il_marker_count = 3;  // -1, -2 and -3

void pack_number(Buffer& out, uint32_t number) {
  for (; number >= 0x80; number >>= 7) out.push_back(static_cast<uint8_t>(number | 0x80));
  out.push_back(static_cast<uint8_t>(number));
}

}  // namespace

MethodOffsets::MethodOffsets(std::vector<Entry> entries) {
  std::ranges::sort(entries);
  uint32_t previous = 0;
  for (const Entry& entry : entries) {
    pack_number(packed_, entry.native - previous);
    pack_number(packed_, static_cast<uint32_t>(entry.il) + il_marker_count);
    previous = entry.native;
  }
  packed_.shrink_to_fit();
}

std::vector<MethodOffsets::Entry> MethodOffsets::entries() const {
  std::vector<Entry> all;
  uint32_t native = 0;
  for (Cursor in(packed_); !in.at_end();) {
    native += static_cast<uint32_t>(in.varint());
    all.push_back({native, static_cast<int32_t>(static_cast<uint32_t>(in.varint()) - il_marker_count)});
  }
  return all;
}

OffsetsEvent decode_offsets(const Event& event) {
  Cursor in(event.payload);
  const uint64_t method_id = in.u64();
  in.skip(8);  // it is called ReJITID, but counts each tier too
  const bool is_main_body = in.u8() == 0;
  const size_t count = in.u16();
  if (!is_main_body || count >= runtime_offsets_limit || in.remaining() < 8 * count) return {method_id, {}};
  std::vector<MethodOffsets::Entry> entries(count);
  for (MethodOffsets::Entry& entry : entries) entry.il = in.read<int32_t>();
  for (MethodOffsets::Entry& entry : entries) entry.native = in.u32();
  in.skip(2);
  const bool has_replaced_il = event.type->version >= 1 && in.u64() != 0;
  if (has_replaced_il) return {method_id, {}};
  return {method_id, MethodOffsets(std::move(entries))};
}

EncodedEvent encode_offsets(uint64_t method_id, const MethodOffsets& offsets) {
  static const TypePtr type =
      make_event_type({.provider = rundown_provider, .id = 150, .keywords = 0x20000, .level = 5});
  const std::vector<MethodOffsets::Entry> entries = offsets.entries();
  EncodedEvent event{type, {}};
  put<uint64_t>(event.payload, method_id);
  put<uint64_t>(event.payload, 0);  // ReJITID
  put<uint8_t>(event.payload, 0);   // the main body
  put<uint16_t>(event.payload, static_cast<uint16_t>(entries.size()));
  for (const MethodOffsets::Entry& entry : entries) put<int32_t>(event.payload, entry.il);
  for (const MethodOffsets::Entry& entry : entries) put<uint32_t>(event.payload, entry.native);
  put<uint16_t>(event.payload, 0);
  return event;
}

}  // namespace ep::nettrace
