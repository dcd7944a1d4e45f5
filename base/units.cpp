#include "base/units.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.hpp"

namespace ep {
namespace {

struct Unit {
  std::string_view name;
  double scale;
};

constexpr auto size_units = std::to_array<Unit>({{"b", 1},
                                                 {"kib", 0x1p10},
                                                 {"mib", 0x1p20},
                                                 {"gib", 0x1p30},
                                                 {"tib", 0x1p40},
                                                 {"ki", 0x1p10},
                                                 {"mi", 0x1p20},
                                                 {"gi", 0x1p30},
                                                 {"ti", 0x1p40},
                                                 {"kb", 1e3},
                                                 {"mb", 1e6},
                                                 {"gb", 1e9},
                                                 {"tb", 1e12}});
constexpr auto time_units = std::to_array<Unit>({{"ns", 1},
                                                 {"us", 1e3},
                                                 {"µs", 1e3},
                                                 {"ms", 1e6},
                                                 {"s", 1e9},
                                                 {"sec", 1e9},
                                                 {"m", 60e9},
                                                 {"min", 60e9},
                                                 {"h", 3600e9},
                                                 {"d", 86400e9}});

// A sum of terms, each a number and a unit. The ceiling leaves room to add the result to a clock.
Result<int64_t> parse_quantity(std::string_view original, std::span<const Unit> units,
                               std::string_view hint) {
  const std::string lowered = lowercase(original);
  std::string_view text = trim(lowered);
  double total = 0;
  do {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
    double number = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (error != std::errc{} || end != digits.end()) return fail("'{}' is not {}", original, hint);
    text.remove_prefix(digits.size());
    const size_t unit_length = std::min(text.find_first_of("0123456789"), text.size());
    const std::string_view name = trim(text.substr(0, unit_length));
    text.remove_prefix(unit_length);
    if (name.empty()) return fail("'{}' has no unit; write {}", original, hint);
    const auto unit = std::ranges::find(units, name, &Unit::name);
    if (unit == units.end()) return fail("'{}' has an unknown unit; write {}", original, hint);
    total += number * unit->scale;
  } while (!text.empty());
  if (total > 1e18) return fail("'{}' is too large", original);
  return static_cast<int64_t>(std::llround(total));
}

std::string format_quantity(double value, std::span<const Unit> rising_units) {
  Unit unit = rising_units.front();
  for (const Unit& larger : rising_units) {
    if (std::abs(value) >= larger.scale) unit = larger;
  }
  value /= unit.scale;
  if (std::abs(value) >= 100) return fmt::format("{:.0f}{}", value, unit.name);
  return fmt::format("{:.3g}{}", value, unit.name);
}

}  // namespace

Result<uint64_t> parse_size(std::string_view text) {
  const auto size = parse_quantity(text, size_units, "a size such as 512KiB, 16MiB or 1GiB");
  if (!size) return size.error();
  return static_cast<uint64_t>(*size);
}

Result<Nanos> parse_duration(std::string_view text) {
  return parse_quantity(text, time_units, "a time such as 200ms, 30s, 5m or 24h");
}

std::string format_size(uint64_t bytes) {
  constexpr auto units = std::to_array<Unit>({{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}});
  return format_quantity(static_cast<double>(bytes), units);
}

std::string format_duration(Nanos length) {
  constexpr auto units =
      std::to_array<Unit>({{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}});
  return length == 0 ? "0s" : format_quantity(static_cast<double>(length), units);
}

}  // namespace ep
