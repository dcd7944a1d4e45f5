// Reading and writing little-endian packed bytes. Only this file does pointer arithmetic on input.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ep {

static_assert(std::endian::native == std::endian::little);

using Bytes = std::span<const uint8_t>;
using Buffer = std::vector<uint8_t>;

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

struct Guid {
  std::array<uint8_t, 16> bytes{};

  bool is_zero() const { return *this == Guid{}; }
  std::string text() const;
  bool operator==(const Guid& other) const { return std::memcmp(&bytes, &other.bytes, sizeof bytes) == 0; }
};

// A read past the end gives zeros and leaves the cursor failed, so a parser checks ok() once, at its end.
class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(Bytes bytes) : at_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  bool ok() const { return ok_; }
  bool at_end() const { return at_ == end_; }
  size_t remaining() const { return static_cast<size_t>(end_ - at_); }
  Bytes rest() const { return {at_, end_}; }
  uint8_t peek() const { return at_end() ? 0 : *at_; }

  void fail() {
    ok_ = false;
    at_ = end_;
  }

  Bytes take(size_t count) {
    if (count > remaining()) [[unlikely]] {
      fail();
      return {};
    }
    const Bytes taken{at_, count};
    at_ += count;
    return taken;
  }

  void skip(size_t count) { take(count); }

  // Moves to the position of `ahead`, a cursor that was made from rest(), and fails if `ahead` has failed.
  void catch_up_with(const Cursor& ahead) {
    at_ = ahead.at_;
    if (!ahead.ok_) [[unlikely]]
      ok_ = false;
  }

  template <typename T>
  T read() {
    T value{};
    if (sizeof(T) > remaining()) [[unlikely]] {
      fail();
      return value;
    }
    std::memcpy(&value, at_, sizeof(T));
    at_ += sizeof(T);
    return value;
  }

  uint8_t u8() { return read<uint8_t>(); }
  uint16_t u16() { return read<uint16_t>(); }
  uint32_t u32() { return read<uint32_t>(); }
  uint64_t u64() { return read<uint64_t>(); }
  uint64_t pointer(unsigned size) { return size == 4 ? u32() : u64(); }

  // Seven bits a byte, lowest first.
  [[gnu::always_inline]] uint64_t varint() {
    if (remaining() >= 2 && (at_[0] & at_[1] & 0x80) == 0) [[likely]] {
      const uint64_t first = *at_++;
      if (first < 0x80) return first;
      return (first & 0x7F) | uint64_t{*at_++} << 7;
    }
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 70 && at_ != end_; shift += 7) {
      const uint8_t byte = *at_++;
      value |= static_cast<uint64_t>(byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    fail();
    return 0;
  }

  // As varint(), but without a branch on the length. It is faster where lengths vary unpredictably.
  [[gnu::always_inline]] uint64_t irregular_varint() {
    uint32_t word = 0x80808080;
    if (remaining() >= sizeof word) std::memcpy(&word, at_, sizeof word);
    const uint32_t last_bytes = ~word & 0x80808080;
    if (last_bytes == 0) [[unlikely]]
      return varint();
    at_ += std::countr_zero(last_bytes) / 8 + 1;
    word &= last_bytes ^ (last_bytes - 1);
    return (word & 0x7F) | (word >> 1 & 0x3F80) | (word >> 2 & 0x1FC000) | (word >> 3 & 0xFE00000);
  }

  // UTF-16 units up to a NUL, which is consumed but not returned.
  Bytes utf16z();
  // The same, as UTF-8.
  std::string text16z();

 private:
  const uint8_t* at_ = nullptr;
  const uint8_t* end_ = nullptr;
  bool ok_ = true;
};

inline void put_bytes(Buffer& out, Bytes bytes) {
  out.insert(out.end(), bytes.begin(), bytes.end());
}

template <typename T>
void put(Buffer& out, std::type_identity_t<T> value) {
  put_bytes(out, {reinterpret_cast<const uint8_t*>(&value), sizeof value});
}

// UTF-8 text as UTF-16 units and a final NUL.
void put_text16z(Buffer& out, std::string_view text);

// FNV-1a. Its values are stored, so it must stay the same function.
uint64_t stable_hash(Bytes bytes);

}  // namespace ep
