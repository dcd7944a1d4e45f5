#include "analysis/heap/types.hpp"

#include <algorithm>
#include <array>

#include "analysis/names/spelling.hpp"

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
  constexpr auto outer_helpers = std::to_array<std::string_view>(
      {"LinkedListNode`1", "QueueSegment`1", "SortedInt32KeyNode`1", "TreeSet`1"});
  const std::string_view name = bare_name(type);
  const auto ends_name = [&](std::string_view end) { return name.ends_with(end); };
  return type.is_frameworks &&
         (name.find('.') == std::string_view::npos || std::ranges::any_of(outer_helpers, ends_name));
}

bool is_collection(const Type& type) {
  return type.is_frameworks && !is_array(type) && !is_helper(type) &&
         (type.name.starts_with("System.Collections.") ||
          bare_name(type).ends_with(".ConditionalWeakTable`2"));
}

}  // namespace

std::string_view root_kind_name(RootKind kind) {
  constexpr auto names = std::to_array<std::string_view>(
      {"static", "handle", "pinned handle", "thread stack", "finalizer queue", "unknown root"});
  return names.at(static_cast<size_t>(kind));
}

std::string display_name(const Type& type) {
  if (type.root) return type.name;
  return type.name.starts_with("System.") ? analysis::short_type_display(type.name)
                                          : analysis::type_display(type.name);
}

bool has_frameworks_name(const Type& type) {
  return type.name.starts_with("System.") || type.name.starts_with("Microsoft.");
}

bool is_apps_own(const Type& type) {
  return !type.root && !type.is_frameworks && !type.is_delegate && !is_array(type);
}

bool is_inside_of(const Type& type, const Type& holder) {
  if (type.name == "System.Threading.TimerQueue[]") return true;
  if (holder.is_delegate) return type.is_frameworks && is_array(type);
  if (is_collection(holder)) return is_array(type) || is_helper(type);
  return is_helper(holder) && is_helper(type) && !type.is_delegate;
}

bool is_timer(const Type& type) {
  return type.name == "System.Threading.TimerQueueTimer";
}

}  // namespace ep::heap
