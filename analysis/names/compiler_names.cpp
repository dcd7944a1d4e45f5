#include "analysis/names/compiler_names.hpp"

#include <algorithm>

namespace ep::analysis {
namespace {

using Role = CompilerName::Role;

// Brackets nest, as in "<<Main>$>g__Retry|0_0".
size_t closing_bracket(std::string_view part) {
  int depth = 0;
  for (size_t at = 0; at < part.size(); ++at) {
    if (part[at] == '<') ++depth;
    if (part[at] == '>' && --depth == 0) return at;
  }
  return std::string_view::npos;
}

CompilerName read_nested(std::string_view part, int depth) {
  constexpr int max_depth = 4;
  const size_t close = part.starts_with('<') ? closing_bracket(part) : std::string_view::npos;
  if (close == std::string_view::npos || depth > max_depth) return {.name = part};
  const std::string_view kind = part.substr(close + 1);
  const std::string_view suffix = kind.substr(std::min(kind.find("__"), kind.size()));
  const std::string_view after_mark = suffix.substr(std::min<size_t>(suffix.size(), 2));

  if (close == 1) {
    if (kind.starts_with("f__Anonymous")) return {Role::anonymous_type};
    if (kind.starts_with('c') || kind.starts_with('o') || kind.starts_with('O')) return {Role::closure};
    if (kind.starts_with("n__")) return {.name = "base"};
    return {.name = after_mark.empty() ? kind : after_mark};
  }
  // A type that is declared with `file` has the file's name and checksum before its own.
  if (kind.starts_with('F') && !after_mark.empty()) return {.name = after_mark};

  CompilerName origin = read_nested(part.substr(1, close - 1), depth + 1);
  if (kind.starts_with('d')) origin.role = Role::state_machine;
  if (kind.starts_with("b__")) return {Role::inner_function, origin.name, {}, true};
  if (kind.starts_with("g__"))
    return {Role::inner_function, origin.name, after_mark.substr(0, after_mark.find('|'))};
  return origin;
}

}  // namespace

CompilerName read_compiler_name(std::string_view part) {
  return read_nested(part, 0);
}

}  // namespace ep::analysis
