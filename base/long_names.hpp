#pragma once

#include <string>
#include <string_view>

namespace ep {

// Valid UTF-8 of at most `max_bytes`, which must be 64 or more. A longer name loses its middle, because a
// method's own name comes after its type's arguments. A hash takes the middle's place and keeps names apart.
std::string shortened_name(std::string_view name, size_t max_bytes);

}  // namespace ep
