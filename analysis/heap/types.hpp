// The types of a heap's objects, and what their names tell.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace ep::heap {

// An object that several roots reach is shown under the first of them.
enum class RootKind : uint8_t { static_field, handle, pinned_handle, stack, finalizer_queue, unknown };
constexpr size_t root_kind_count = static_cast<size_t>(RootKind::unknown) + 1;
std::string_view root_kind_name(RootKind kind);

using TypeId = uint32_t;

// A root is treated as an object without size, which has a type of its own.
struct Type {
  std::string name;  // as the runtime spells it; of a static field, the field's name
  bool is_delegate = false;
  std::optional<RootKind> root;
  uint64_t module = 0;
  bool is_frameworks = false;  // its module has a type with one of the framework's names
};

// "List<Order>" for "System.Collections.Generic.List`1[Shop.Order]". A root keeps its name.
std::string display_name(const Type& type);
bool has_frameworks_name(const Type& type);
// Neither an array, a delegate nor one of the framework's types.
bool is_apps_own(const Type& type);
// Whether an object of `type` that `holder` refers to is only part of a collection, such as a list's array.
bool is_inside_of(const Type& type, const Type& holder);
bool is_timer(const Type& type);

}  // namespace ep::heap
