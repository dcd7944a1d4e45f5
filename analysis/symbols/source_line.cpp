#include "analysis/symbols/source_line.hpp"

#include <fmt/core.h>

namespace ep::analysis {

std::string in_brackets(const SourceLine& place) {
  if (!place) return "";
  const std::string file = place.file.substr(place.file.find_last_of("/\\") + 1);
  return place.last_line == place.line ? fmt::format(" ({}:{})", file, place.line)
                                       : fmt::format(" ({}:{}-{})", file, place.line, place.last_line);
}

}  // namespace ep::analysis
