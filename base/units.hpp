// Sizes and times as people write them. Units are required, in any letter case.
#pragma once

#include <string_view>

#include "base/result.hpp"
#include "base/time.hpp"

namespace ep {

constexpr uint64_t kibibyte = 1024;
constexpr uint64_t mebibyte = 1024 * kibibyte;
constexpr uint64_t gibibyte = 1024 * mebibyte;

Result<uint64_t> parse_size(std::string_view text);   // 16MiB, 1.5 GB
Result<Nanos> parse_duration(std::string_view text);  // 200ms, 1h30m

// Rounded to three digits, for people.
std::string format_size(uint64_t bytes);
std::string format_duration(Nanos length);

}  // namespace ep
