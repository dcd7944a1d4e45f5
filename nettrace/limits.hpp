// What one stream may hold. Real runtimes stay far below each of these.
#pragma once

#include <cstddef>

namespace ep::nettrace {

constexpr size_t max_block_bytes = size_t{4} << 20;
constexpr size_t max_type_id = 16384;
constexpr size_t max_metadata_bytes = size_t{8} << 20;
constexpr size_t max_stack_frames = 2048;
// Between two sequence points, which the runtime writes every 10 MB.
constexpr size_t max_stack_table_bytes = size_t{64} << 20;

}  // namespace ep::nettrace
