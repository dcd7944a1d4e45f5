#include "analysis/traces/json_text.hpp"

#include "base/text.hpp"

namespace ep::analysis {
namespace {

constexpr auto hex_pairs = [] {
  constexpr std::string_view digits = "0123456789abcdef";
  std::array<std::array<char, 2>, 256> pairs{};
  for (size_t byte = 0; byte < pairs.size(); ++byte) pairs[byte] = {digits[byte >> 4], digits[byte & 0xF]};
  return pairs;
}();

constexpr auto decimal_triples = [] {
  std::array<std::array<char, 3>, 1000> triples{};
  const auto digit = [](size_t value) { return static_cast<char>('0' + value % 10); };
  for (size_t value = 0; value < triples.size(); ++value)
    triples[value] = {digit(value / 100), digit(value / 10), digit(value)};
  return triples;
}();

constexpr bool needs_no_escape(uint32_t code) {
  return code >= 0x20 && code < 0x7F && code != '"' && code != '\\';
}

// Whether needs_no_escape() holds for each of four UTF-16 units.
constexpr bool none_needs_escape(uint64_t units) {
  constexpr uint64_t each = 0x0001000100010001;
  if ((units & (0xFF80 * each)) != 0) return false;
  // With every unit under 0x80, bit 7 of a sum tells how the unit compares.
  const auto at_least = [](uint64_t values, uint64_t bound) { return values + (0x80 - bound) * each; };
  const uint64_t plain = at_least(units, 0x20) & ~at_least(units, 0x7F) & at_least(units ^ ('"' * each), 1) &
                         at_least(units ^ ('\\' * each), 1);
  return (plain & (0x80 * each)) == 0x80 * each;
}

}  // namespace

void JsonText::grow(size_t count) {
  text_.resize(2 * (size_ + count));
}

void JsonText::nine_digits(uint32_t value) {
  char* const out = room(9);
  std::memcpy(out, &decimal_triples[value / 1'000'000 % 1000], 3);
  std::memcpy(out + 3, &decimal_triples[value / 1000 % 1000], 3);
  std::memcpy(out + 6, &decimal_triples[value % 1000], 3);
  size_ += 9;
}

void JsonText::hex(uint8_t byte) {
  raw({hex_pairs[byte].data(), 2});
}

void JsonText::ascii(char character) {
  if (needs_no_escape(static_cast<uint8_t>(character))) return raw(character);
  raw('\\');
  if (character == '"' || character == '\\') return raw(character);
  if (character == '\n') return raw('n');
  if (character == '\r') return raw('r');
  if (character == '\t') return raw('t');
  raw("u00");
  hex(static_cast<uint8_t>(character));
}

void JsonText::string(std::string_view utf8) {
  raw('"');
  while (!utf8.empty()) {
    if (static_cast<uint8_t>(utf8.front()) < 0x80) {
      ascii(utf8.front());
      utf8.remove_prefix(1);
      continue;
    }
    const std::string_view before = utf8;
    const char32_t code = take_code_point(utf8);
    if (code < 0xA0) {  // C1 control characters, which terminals also obey
      raw("\\u00");
      hex(static_cast<uint8_t>(code));
    } else {
      raw(code == replacement_character ? "\xEF\xBF\xBD" : before.substr(0, before.size() - utf8.size()));
    }
  }
  raw('"');
}

void JsonText::string16(Bytes utf16) {
  // Nearly all text is ASCII that needs no escape, and is just narrowed.
  char* const start = room(utf16.size() / 2 + 2);
  char* out = start;
  *out++ = '"';
  bool plain = true;
  Cursor in(utf16);
  while (plain && in.remaining() >= 8) {
    const uint64_t units = in.u64();
    plain = none_needs_escape(units);
    const uint64_t pairs = (units | units >> 8) & 0x0000FFFF0000FFFF;
    const auto narrowed = static_cast<uint32_t>(pairs | pairs >> 16);
    std::memcpy(out, &narrowed, sizeof narrowed);
    out += sizeof narrowed;
  }
  while (plain && in.remaining() >= 2) {
    const uint16_t unit = in.u16();
    plain = needs_no_escape(unit);
    *out++ = static_cast<char>(unit);
  }
  if (plain) {
    *out++ = '"';
    size_ += static_cast<size_t>(out - start);
    return;
  }
  converted_.clear();
  append_utf8(converted_, utf16);
  string(converted_);
}

void JsonText::hex_string(Bytes bytes) {
  raw('"');
  for (const uint8_t byte : bytes) hex(byte);
  raw('"');
}

void JsonText::guid_string(const Guid& guid) {
  constexpr std::array<uint8_t, 16> order{3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
  constexpr std::array<uint8_t, 16> places{1, 3, 5, 7, 10, 12, 15, 17, 20, 22, 25, 27, 29, 31, 33, 35};
  constexpr std::string_view blank = R"("________-____-____-____-____________")";
  char* const out = room(blank.size());
  std::memcpy(out, blank.data(), blank.size());
  const Guid local = guid;  // a copy, so that the compiler knows that the writes do not change it
#pragma GCC unroll 16
  for (size_t i = 0; i < order.size(); ++i)
    std::memcpy(out + places[i], &hex_pairs[local.bytes[order[i]]], 2);
  size_ += blank.size();
}

std::string json_string(std::string_view utf8) {
  JsonText text;
  text.string(utf8);
  return std::string(text.view());
}

}  // namespace ep::analysis
