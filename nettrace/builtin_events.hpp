// The runtime sends its own events with no name and no field list, so we have a table of them.
#pragma once

#include "nettrace/event.hpp"

namespace ep::nettrace {

// Sets the kind, and the name and fields where the table has them.
void apply_builtin_description(EventType& type);

// "u32 Count, ptr Address, clr, v2, text Name": `clr` is the u16 ClrInstanceID, and what follows `vN` is
// there from version N on.
std::vector<Field> parse_layout(std::string_view layout, uint32_t version, unsigned pointer_size);

}  // namespace ep::nettrace
