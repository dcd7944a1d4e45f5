#include "daemon/sources/names/demangle.hpp"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include "base/text.hpp"

namespace ep::daemon {
namespace {

// The demangler recurses, and its output can be far longer than its input.
constexpr size_t max_demangled_symbol_bytes = 512;

bool is_all_digits(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string without_type_arguments(std::string_view symbol) {
  std::string plain;
  int depth = 0;
  for (const char letter : symbol) {
    if (letter == '<') ++depth;
    if (depth == 0) plain += letter;
    if (letter == '>' && depth > 0) --depth;
  }
  return plain;
}

// How many of the first words are the name of the assembly; 0 when that cannot be told.
size_t assembly_words(const std::vector<std::string_view>& words, std::string_view program) {
  // S_P stands for System.Private, as in S_P_CoreLib and S_P_Reflection_Execution.
  if (words.size() > 3 && words[0] == "S" && words[1] == "P") return words[2] == "Reflection" ? 4 : 3;
  // Most namespaces begin with the same word as their assembly.
  for (size_t i = 1; i + 1 < words.size(); ++i) {
    if (words[i] == words[0]) return i;
  }
  std::string own(program);
  std::ranges::replace(own, '-', '.');
  std::ranges::replace(own, '_', '.');
  const auto own_words = split(own, '.');
  const bool is_own =
      own_words.size() < words.size() && std::equal(own_words.begin(), own_words.end(), words.begin());
  return is_own ? own_words.size() : 0;
}

std::string aot_type_name(std::string_view mangled, std::string_view program) {
  const auto words = split(mangled, '_');
  std::string type;
  for (size_t i = std::min(assembly_words(words, program), words.size() - 1); i < words.size(); ++i) {
    if (!type.empty()) type += is_all_digits(words[i]) ? '`' : '.';
    type += words[i];
  }
  return type;
}

// Moves the classes that the C# compiler makes for lambdas and async methods from `rest` to `type`.
void take_generated_classes(std::string_view& rest, std::string& type) {
  constexpr auto none = std::string_view::npos;
  if (rest.starts_with("_c__")) {
    const size_t end = rest.find("__", rest.starts_with("_c___") ? 2 : 4);
    if (end == none) return;
    type += fmt::format("+<>{}", rest.substr(1, end - 1));
    rest.remove_prefix(end + 2);
  }
  const size_t mark = rest.find("_d__");
  const size_t end = mark == none ? none : rest.find("__", mark + 4);
  if (end == none || !is_all_digits(rest.substr(mark + 4, 1))) return;
  type += fmt::format("+<{}>{}", rest.substr(0, mark), rest.substr(mark + 1, end - mark - 1));
  rest.remove_prefix(end + 2);
}

std::string aot_method_name(std::string_view mangled) {
  if (!mangled.starts_with('_')) return std::string(mangled);
  if (mangled.starts_with("_ctor") || mangled == "_cctor") return fmt::format(".{}", mangled.substr(1));
  // A lambda or a local function.
  const size_t mark = std::min(mangled.find("_b__", 1), mangled.find("_g__", 1));
  if (mark == std::string_view::npos) return std::string(mangled);
  return fmt::format("<{}>{}", mangled.substr(1, mark - 1), mangled.substr(mark + 1));
}

}  // namespace

FunctionName demangle_native(const std::string& symbol) {
  std::string text =
      symbol.substr(0, std::min(symbol.find('@', 1), max_demangled_symbol_bytes));  // without a version
  if (text.starts_with("_Z")) {
    const std::unique_ptr<char, void (*)(void*)> plain(
        abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr), std::free);
    if (plain) text = plain.get();
  }
  const size_t parameters = std::min(text.find('(', 1), text.size());
  return {"", text.substr(0, parameters), text.substr(parameters)};
}

FunctionName demangle_aot(std::string_view symbol, std::string_view program) {
  const std::string plain = without_type_arguments(symbol);
  const size_t separator = plain.find("__");
  // The compiler's own helpers have no C# name.
  if (symbol.starts_with('<') || plain.starts_with('_') || separator == std::string::npos)
    return {"", std::string(symbol), ""};
  FunctionName function{aot_type_name(std::string_view(plain).substr(0, separator), program), "", ""};
  std::string_view rest = std::string_view(plain).substr(separator + 2);
  take_generated_classes(rest, function.type);
  function.name = aot_method_name(rest);
  return function;
}

}  // namespace ep::daemon
