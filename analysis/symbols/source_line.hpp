#pragma once

#include <cstdint>
#include <string>

namespace ep::analysis {

// Where a statement begins. Where the compiler has joined several, the code is of one of those that begin
// from `line` to `last_line`.
struct SourceLine {
  std::string file;   // its path on the machine that built it
  uint32_t line = 0;  // 0 if it is not known
  uint32_t last_line = 0;

  explicit operator bool() const { return line != 0; }
  auto operator<=>(const SourceLine&) const = default;
};

// " (Orders.cs:12)", " (Orders.cs:12-14)", or nothing.
std::string in_brackets(const SourceLine& place);

}  // namespace ep::analysis
