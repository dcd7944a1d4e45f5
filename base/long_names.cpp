#include "base/long_names.hpp"

#include <fmt/core.h>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace ep {

std::string shortened_name(std::string_view name, size_t max_bytes) {
  std::string whole = valid_utf8(name);
  if (whole.size() <= max_bytes) return whole;
  const std::string mark = fmt::format("...{:08x}...", static_cast<uint32_t>(stable_hash(as_bytes(whole))));
  const size_t half = (max_bytes - mark.size()) / 2;
  std::string_view tail = std::string_view(whole).substr(whole.size() - half);
  while ((static_cast<uint8_t>(tail.front()) & 0xC0) == 0x80) tail.remove_prefix(1);  // inside a character
  return valid_utf8(whole, half).append(mark).append(tail);
}

}  // namespace ep
