#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace ep {

constexpr char32_t replacement_character = 0xFFFD;

// Always valid UTF-8: a lone surrogate becomes U+FFFD.
void append_utf8(std::string& out, Bytes utf16);
std::string to_utf8(Bytes utf16);

// Removes one code point from the front of non-empty text. A bad byte gives U+FFFD.
char32_t take_code_point(std::string_view& text);

// How many of its first bytes are ASCII.
size_t ascii_length(std::string_view text);

// Valid UTF-8 of at most max_bytes, cut between characters.
std::string valid_utf8(std::string_view text, size_t max_bytes = std::string::npos);

// Safe for a terminal or a log: control characters are shown as escapes.
std::string printable(std::string_view text);

// Safe as one part of a path: letters, digits and "._-", never starting with a dot or a dash, 64 bytes at
// most.
std::string path_component(std::string_view text);

// `*` matches any run of characters and `?` one byte.
bool glob_match(std::string_view pattern, std::string_view text);

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
// What follows the last slash or backslash.
std::string_view file_name(std::string_view path);

}  // namespace ep
