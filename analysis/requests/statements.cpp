#include "analysis/requests/statements.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"

namespace ep::analysis {
namespace {

constexpr size_t max_statement_bytes = 280;
constexpr size_t statement_tail_bytes = 150;
constexpr size_t max_scanned_bytes = 16384;

bool is_word_byte(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_' || byte == '@' || byte == '$' ||
         static_cast<unsigned char>(byte) >= 0x80;
}

bool is_digit_byte(char byte) {
  return byte >= '0' && byte <= '9';
}

size_t length_through(std::string_view text, std::string_view ending, size_t from) {
  const size_t at = text.find(ending, from);
  return at == std::string_view::npos ? text.size() : at + ending.size();
}

// Each of these gives the length of such a token at the start of `text`, or 0.

size_t blank_length(std::string_view text) {
  if (text.starts_with("--")) return length_through(text, "\n", 2);
  if (text.starts_with("/*")) return length_through(text, "*/", 2);
  return std::isspace(static_cast<unsigned char>(text.front())) != 0 ? 1 : 0;
}

size_t word_length(std::string_view text) {
  return static_cast<size_t>(std::ranges::find_if_not(text, is_word_byte) - text.begin());
}

size_t literal_length(std::string_view text) {
  if (text.front() == '\'') {
    const size_t length = length_through(text, "'", 1);
    return text.substr(0, length).ends_with("\\'") ? text.size() : length;
  }
  if (is_digit_byte(text.front())) {
    const size_t whole = word_length(text);
    return text.substr(whole).starts_with('.') ? whole + 1 + word_length(text.substr(whole + 1)) : whole;
  }
  // PostgreSQL has $tag$text$tag$, beside the parameter $1.
  const size_t tag_end =
      text.front() == '$' ? text.substr(0, word_length(text)).find('$', 1) : std::string::npos;
  return tag_end == std::string::npos ? 0 : length_through(text, text.substr(0, tag_end + 1), tag_end + 1);
}

void add_placeholder(std::string& out) {
  for (const std::string_view earlier : {"?", "?,", "?, "}) {
    if (out.ends_with(earlier)) return out.resize(out.size() - earlier.size() + 1);
  }
  out += '?';
}

// A long list of columns comes before the table and the condition, which tell statements apart.
std::string without_middle(const std::string& statement) {
  if (statement.size() <= max_statement_bytes) return valid_utf8(statement, max_statement_bytes);
  const std::string_view tail = std::string_view(statement).substr(statement.size() - statement_tail_bytes);
  return valid_utf8(statement, max_statement_bytes - statement_tail_bytes - 5) + " ... " +
         valid_utf8(tail, statement_tail_bytes);
}

}  // namespace

std::string without_literals(std::string_view sql) {
  std::string out;
  while (!sql.empty() && out.size() < max_scanned_bytes) {
    size_t length = blank_length(sql);
    if (length > 0) {
      if (!out.empty() && out.back() != ' ') out += ' ';
    } else if (length = literal_length(sql); length > 0) {
      add_placeholder(out);
    } else {
      const bool is_quoted_name = sql.front() == '"' || sql.front() == '`';
      length =
          is_quoted_name ? length_through(sql, sql.substr(0, 1), 1) : std::max<size_t>(word_length(sql), 1);
      out += sql.substr(0, length);
    }
    sql.remove_prefix(length);
  }
  return without_middle(std::string(trim(out)));
}

}  // namespace ep::analysis
