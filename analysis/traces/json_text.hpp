#pragma once

#include <charconv>

#include "base/bytes.hpp"

namespace ep::analysis {

// Builds JSON quickly, keeping its memory from use to use. Whatever it is given, strings come out as valid
// UTF-8 without control characters. The caller writes the braces, commas and colons.
class JsonText {
 public:
  std::string_view view() const { return {text_.data(), size_}; }
  size_t size() const { return size_; }
  void clear() { size_ = 0; }

  [[gnu::always_inline]] void raw(std::string_view text) {
    if (text.empty()) return;  // its pointer may be null, which memcpy() does not take
    std::memcpy(room(text.size()), text.data(), text.size());
    size_ += text.size();
  }
  void raw(char character) {
    *room(1) = character;
    ++size_;
  }

  template <typename Number>
  void number(Number value) {
    constexpr size_t longest = 32;
    char* const start = room(longest);
    size_ += static_cast<size_t>(std::to_chars(start, start + longest, value).ptr - start);
  }

  // Below a billion, with leading zeros.
  void nine_digits(uint32_t value);
  void string(std::string_view utf8);
  void string16(Bytes utf16);
  void hex_string(Bytes bytes);
  void guid_string(const Guid& guid);

 private:
  [[gnu::always_inline]] char* room(size_t count) {
    if (text_.size() - size_ < count) [[unlikely]]
      grow(count);
    return text_.data() + size_;
  }
  void grow(size_t count);
  void ascii(char character);
  void hex(uint8_t byte);

  std::string text_;
  size_t size_ = 0;
  std::string converted_;
};

// With its quotes.
std::string json_string(std::string_view utf8);

}  // namespace ep::analysis
