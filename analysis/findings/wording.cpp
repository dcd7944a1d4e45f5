#include "analysis/findings/wording.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/aggregates/frames.hpp"
#include "base/units.hpp"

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

std::string in_method(const std::string& method) {
  return method.empty() ? "" : " in " + as_in_source(method);
}

std::string size_of(double bytes) {
  return format_size(static_cast<uint64_t>(std::clamp(bytes, 0.0, 1e18)));
}

std::string describe_count(const Growth& growth) {
  return fmt::format("grew from {} to {} in {} ({} a second)", grouped(static_cast<uint64_t>(growth.from)),
                     grouped(static_cast<uint64_t>(growth.to)), format_duration(growth.period.length()),
                     rounded(growth.rate()));
}

double per_second(uint64_t amount, Nanos time) {
  return ratio(static_cast<int64_t>(amount), time) * second;
}

std::string whole_per_second(uint64_t amount, Nanos time) {
  return grouped(static_cast<uint64_t>(std::min(per_second(amount, time), 1e15)));
}

Nanos cost_of(uint64_t count, double each) {
  return static_cast<Nanos>(std::min(static_cast<double>(count) * each, 1e18));
}

}  // namespace ep::report
