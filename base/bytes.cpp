#include "base/bytes.hpp"

#include <fmt/core.h>

#include "base/text.hpp"

namespace ep {

std::string Guid::text() const {
  Cursor in(bytes);
  const uint32_t first = in.u32();
  const uint16_t second = in.u16();
  const uint16_t third = in.u16();
  std::string out = fmt::format("{:08x}-{:04x}-{:04x}", first, second, third);
  for (size_t i = 8; i < bytes.size(); ++i) {
    if (i == 8 || i == 10) out += '-';
    out += fmt::format("{:02x}", bytes[i]);
  }
  return out;
}

Bytes Cursor::utf16z() {
  const size_t size = remaining();
  size_t length = 0;
  // Four units at a time, until a group holds a zero unit.
  for (uint64_t units = 0; length + 8 <= size; length += 8) {
    std::memcpy(&units, at_ + length, 8);
    if (((units - 0x0001000100010001) & ~units & 0x8000800080008000) != 0) break;
  }
  for (; length + 2 <= size; length += 2) {
    if (at_[length] == 0 && at_[length + 1] == 0) return take(length + 2).first(length);
  }
  fail();
  return {};
}

std::string Cursor::text16z() {
  return to_utf8(utf16z());
}

void put_text16z(Buffer& out, std::string_view text) {
  // Nearly all text is ASCII, and is just widened.
  const size_t plain = std::min(ascii_length(text), text.find('\0'));
  const size_t start = out.size();
  out.resize(start + 2 * plain);
  for (size_t at = 0; at < plain; ++at) out[start + 2 * at] = static_cast<uint8_t>(text[at]);
  text.remove_prefix(plain);
  while (!text.empty()) {
    const char32_t code = take_code_point(text);
    if (code >= 0x10000) {
      put<uint16_t>(out, static_cast<uint16_t>(0xD800 + ((code - 0x10000) >> 10)));
      put<uint16_t>(out, static_cast<uint16_t>(0xDC00 + (code & 0x3FF)));
    } else {
      put<uint16_t>(out, static_cast<uint16_t>(code == 0 ? replacement_character : code));
    }
  }
  put<uint16_t>(out, 0);
}

uint64_t stable_hash(Bytes bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const uint8_t byte : bytes) hash = (hash ^ byte) * 0x100000001B3;
  return hash;
}

}  // namespace ep
