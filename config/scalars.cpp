#include "config/scalars.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "config/limits.hpp"

namespace ep::config {
namespace {

bool is_variable_name(std::string_view name) {
  return !name.empty() && name.size() <= max_key_bytes &&
         std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

// Finds the brace that closes the first opening one. Braces nest, because a default may hold further
// variables.
std::optional<size_t> closing_brace_position(std::string_view text) {
  size_t depth = 0;
  for (size_t i = 0; i < text.size() && depth <= max_nesting; ++i) {
    if (text[i] == '{') ++depth;
    if (text[i] == '}' && --depth == 0) return i;
  }
  return std::nullopt;
}

Error bad_variable_syntax() {
  return Error{"a variable is written ${NAME} or ${NAME:-default}; for a literal ${, write $${"};
}

Result<std::string> variable_value(std::string_view reference, const Environment& environment) {
  const size_t separator = reference.find(":-");
  const std::string name(reference.substr(0, separator));
  if (!is_variable_name(name)) return bad_variable_syntax();
  const std::optional<std::string> value = environment(name);
  if (separator != std::string_view::npos && (!value || value->empty())) {
    return expand_variables(reference.substr(separator + 2), environment);
  }
  if (!value) return fail("the variable {0} is not set; set it, or write ${{{0}:-default}}", name);
  return *value;
}

}  // namespace

Result<std::string> expand_variables(std::string_view text, const Environment& environment) {
  std::string expanded;
  while (!text.empty() && expanded.size() <= max_value_bytes) {
    if (text.starts_with("$${")) {
      expanded += "${";
      text.remove_prefix(3);
    } else if (text.starts_with("${")) {
      const std::optional<size_t> end = closing_brace_position(text);
      if (!end) return bad_variable_syntax();
      const Result<std::string> value = variable_value(text.substr(2, *end - 2), environment);
      if (!value) return value.error();
      expanded += *value;
      text.remove_prefix(*end + 1);
    } else {
      expanded += text.front();
      text.remove_prefix(1);
    }
  }
  if (expanded.size() > max_value_bytes)
    return fail("longer than the limit of {}", format_size(max_value_bytes));
  return expanded;
}

std::optional<bool> parse_boolean(std::string_view text) {
  const std::string word = lowercase(trim(text));
  if (word == "true" || word == "yes" || word == "y" || word == "on") return true;
  if (word == "false" || word == "no" || word == "n" || word == "off") return false;
  return std::nullopt;
}

std::optional<uint64_t> parse_digits(std::string_view text, int base) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return number;
}

std::optional<uint64_t> parse_integer(std::string_view text) {
  std::string digits = lowercase(trim(text));
  std::erase(digits, '_');  // YAML's 200_000
  if (digits.starts_with("0x")) return parse_digits(digits.substr(2), 16);
  if (digits.find('.') == std::string::npos && digits.find("e+") == std::string::npos)
    return parse_digits(digits, 10);
  // JSON writers and Helm turn whole numbers into 2000.0 and 1e+06, so these are accepted. 200.000 is
  // refused, because its dot may separate thousands.
  const double real = digits.ends_with(".000") ? -1 : parse_real(digits).value_or(-1);
  if (real < 0 || real > 0x1p53 || real != std::floor(real)) return std::nullopt;
  return static_cast<uint64_t>(real);
}

std::optional<double> parse_real(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end() || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::optional<double> parse_percentage(std::string_view text) {
  text = trim(text);
  if (!text.ends_with('%')) return std::nullopt;
  const std::optional<double> number = parse_real(text.substr(0, text.size() - 1));
  return number ? std::optional(*number / 100) : std::nullopt;
}

}  // namespace ep::config
