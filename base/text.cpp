#include "base/text.hpp"

#include <fmt/core.h>

namespace ep {
namespace {

void append_code_point(std::string& out, char32_t code) {
  const auto add = [&](char32_t byte) { out += static_cast<char>(byte); };
  if (code < 0x80) return add(code);
  if (code < 0x800) {
    add(0xC0 | (code >> 6));
  } else {
    if (code < 0x10000) {
      add(0xE0 | (code >> 12));
    } else {
      add(0xF0 | (code >> 18));
      add(0x80 | ((code >> 12) & 0x3F));
    }
    add(0x80 | ((code >> 6) & 0x3F));
  }
  add(0x80 | (code & 0x3F));
}

bool is_surrogate(char32_t code) {
  return code >= 0xD800 && code < 0xE000;
}

}  // namespace

void append_utf8(std::string& out, Bytes utf16) {
  // Nearly all text is ASCII, and is just narrowed.
  const size_t start = out.size();
  out.resize(start + utf16.size() / 2);
  char* const narrowed = out.data() + start;
  size_t plain = 0;
  for (; plain < utf16.size() / 2 && utf16[2 * plain] < 0x80 && utf16[2 * plain + 1] == 0; ++plain)
    narrowed[plain] = static_cast<char>(utf16[2 * plain]);
  out.resize(start + plain);

  Cursor in(utf16.subspan(2 * plain));
  while (in.remaining() >= 2) {
    char32_t code = in.u16();
    if (is_surrogate(code)) {
      const char32_t low = Cursor(in).u16();
      if (code < 0xDC00 && low >= 0xDC00 && low < 0xE000) {
        in.skip(2);
        code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
      } else {
        code = replacement_character;
      }
    }
    append_code_point(out, code);
  }
}

std::string to_utf8(Bytes utf16) {
  std::string out;
  append_utf8(out, utf16);
  return out;
}

char32_t take_code_point(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text.front());
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || text.size() < length - 1) return replacement_character;
  char32_t code = lead & (0x7FU >> length);
  for (const uint8_t byte : as_bytes(text.substr(0, length - 1))) {
    if ((byte & 0xC0) != 0x80) return replacement_character;
    code = (code << 6) | (byte & 0x3FU);
  }
  constexpr std::array<char32_t, 5> smallest{0, 0, 0x80, 0x800, 0x10000};
  if (code < smallest[length] || code > 0x10FFFF || is_surrogate(code)) return replacement_character;
  text.remove_prefix(length - 1);
  return code;
}

size_t ascii_length(std::string_view text) {
  size_t length = 0;
  while (length < text.size() && static_cast<uint8_t>(text[length]) < 0x80) ++length;
  return length;
}

std::string valid_utf8(std::string_view text, size_t max_bytes) {
  if (ascii_length(text) == text.size()) return std::string(text.substr(0, max_bytes));
  std::string out;
  while (!text.empty()) {
    const size_t before = out.size();
    append_code_point(out, take_code_point(text));
    if (out.size() > max_bytes) {
      out.resize(before);
      break;
    }
  }
  return out;
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const char32_t code = take_code_point(text);
    const bool reorders_text = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    if (code < 0x20 || (code >= 0x7F && code < 0xA0)) {
      out += fmt::format("\\x{:02x}", static_cast<uint32_t>(code));
    } else if (reorders_text) {
      out += fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
    } else {
      append_code_point(out, code);
    }
  }
  return out;
}

std::string path_component(std::string_view text) {
  std::string out;
  for (const char c : text.substr(0, 64)) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    const bool inner_mark = !out.empty() && (c == '.' || c == '-');
    out += plain || inner_mark ? c : '_';
  }
  return out.empty() ? "_" : out;
}

bool glob_match(std::string_view pattern, std::string_view text) {
  size_t p = 0;
  size_t t = 0;
  size_t star = std::string_view::npos;
  size_t star_text = 0;
  while (t < text.size()) {
    if (p < pattern.size() && pattern[p] == '*') {
      star = p++;
      star_text = t;
    } else if (p < pattern.size() && (pattern[p] == '?' || pattern[p] == text[t])) {
      ++p;
      ++t;
    } else if (star != std::string_view::npos) {
      p = star + 1;
      t = ++star_text;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', p) == std::string_view::npos;
}

std::string lowercase(std::string_view text) {
  std::string out(text);
  for (char& c : out) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return out;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  const size_t first = text.find_first_not_of(spaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(spaces) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) out += separator;
    out += parts[i];
  }
  return out;
}

std::string_view file_name(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

}  // namespace ep
