#include "nettrace/batch.hpp"

namespace ep::nettrace {

size_t Batch::memory_bytes() const {
  size_t bytes = sizeof(Batch) + 128 + block.rows.capacity() + threads.capacity() * sizeof(ThreadName);
  if (block.stacks) {
    bytes += block.stacks->stacks.capacity() * sizeof(Stack);
    for (const auto& frames : block.stacks->frames) bytes += frames.capacity() * sizeof(uint64_t);
  }
  return bytes;
}

}  // namespace ep::nettrace
