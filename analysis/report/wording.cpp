#include "analysis/report/wording.hpp"

#include <fmt/core.h>

namespace ep::report {

std::string grouped(uint64_t number) {
  std::string text = std::to_string(number);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string counted(uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

std::string percent(double share) {
  return fmt::format("{:.{}f}%", share * 100, share < 0.1 ? 1 : 0);
}

std::string rounded(double number) {
  if (number == 0 || number >= 100) return fmt::format("{:.0f}", number);
  return fmt::format("{:.{}f}", number, number < 1 ? 2 : 1);
}

}  // namespace ep::report
