#include "analysis/heap/types.hpp"

#include <algorithm>
#include <array>

namespace ep::heap {
namespace {

// Without type arguments and array brackets.
std::string_view bare_name(const Type& type) {
  return std::string_view(type.name).substr(0, type.name.find('['));
}

bool is_array(const Type& type) {
  return type.name.ends_with("[]") || type.name.ends_with(",]");
}

// The runtime names a nested type without its outer type and namespace: "Entry[System.Int32,Shop.Order][]".
bool is_helper(const Type& type) {
  const std::string_view name = bare_name(type);
  return type.is_frameworks && (name.find('.') == std::string_view::npos ||
                                name.ends_with("LinkedListNode`1") || name.ends_with("QueueSegment`1"));
}

bool is_collection(const Type& type) {
  return type.is_frameworks && !is_array(type) && !is_helper(type) &&
         (type.name.starts_with("System.Collections.") ||
          bare_name(type).ends_with(".ConditionalWeakTable`2"));
}

// One name without type arguments, such as "System.Collections.Generic.List`1".
std::string short_name(std::string_view name) {
  using Alias = std::pair<std::string_view, std::string_view>;
  constexpr auto aliases = std::to_array<Alias>({{"System.String", "string"},
                                                 {"System.Object", "object"},
                                                 {"System.Boolean", "bool"},
                                                 {"System.Byte", "byte"},
                                                 {"System.Char", "char"},
                                                 {"System.Int32", "int"},
                                                 {"System.Int64", "long"},
                                                 {"System.Double", "double"}});
  if (const auto* alias = std::ranges::find(aliases, name, &Alias::first); alias != aliases.end())
    return std::string(alias->second);
  if (name.starts_with("System.")) name.remove_prefix(name.rfind('.', name.find('+')) + 1);
  std::string shown;
  bool in_arity = false;
  for (const char character : name) {
    in_arity = character == '`' || (in_arity && character >= '0' && character <= '9');
    if (!in_arity) shown += character == '+' ? '.' : character;
  }
  return shown;
}

}  // namespace

std::string_view root_kind_name(RootKind kind) {
  constexpr auto names = std::to_array<std::string_view>(
      {"static", "handle", "pinned handle", "thread stack", "finalizer queue", "unknown root"});
  return names.at(static_cast<size_t>(kind));
}

std::string display_name(const Type& type) {
  if (type.root) return type.name;
  std::string shown;
  for (std::string_view rest = type.name; !rest.empty();) {
    const bool is_rank = rest.starts_with("[]") || rest.starts_with("[,");
    const size_t length = is_rank ? std::min(rest.find(']'), rest.size() - 1) + 1
                                  : std::clamp<size_t>(rest.find_first_of("[],"), 1, rest.size());
    const std::string_view part = rest.substr(0, length);
    shown += is_rank       ? std::string(part)
             : part == "[" ? "<"
             : part == "]" ? ">"
             : part == "," ? ", "
                           : short_name(part);
    rest.remove_prefix(length);
  }
  return shown;
}

bool has_frameworks_name(const Type& type) {
  return type.name.starts_with("System.") || type.name.starts_with("Microsoft.");
}

bool is_apps_own(const Type& type) {
  return !type.root && !type.is_frameworks && !type.is_delegate && !is_array(type);
}

bool is_inside_of(const Type& type, const Type& holder) {
  if (holder.is_delegate) return type.is_frameworks && is_array(type);
  if (is_collection(holder)) return is_array(type) || is_helper(type);
  return is_helper(holder) && is_helper(type) && !type.is_delegate;
}

bool is_timer(const Type& type) {
  return type.name == "System.Threading.TimerQueueTimer";
}

}  // namespace ep::heap
