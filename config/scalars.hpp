// Parsers for the single values in a policy file.
#pragma once

#include "config/load.hpp"

namespace ep::config {

// ${NAME} and ${NAME:-default}; $${ gives ${. An error never quotes the text, which may be a secret.
Result<std::string> expand_variables(std::string_view text, const Environment& environment);

std::optional<bool> parse_boolean(std::string_view text);
// Decimal, or hexadecimal after 0x.
std::optional<uint64_t> parse_integer(std::string_view text);
std::optional<uint64_t> parse_digits(std::string_view text, int base);
// Refuses infinity and NaN.
std::optional<double> parse_real(std::string_view text);
// "80%" gives 0.8.
std::optional<double> parse_percentage(std::string_view text);

}  // namespace ep::config
