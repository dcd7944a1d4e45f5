#include "daemon/sources/snapshots/heap_cost.hpp"

#include <algorithm>
#include <cerrno>

#include "base/units.hpp"

namespace ep::daemon {
namespace {

// The smallest object with a reference takes 24 bytes in the heap, and 44 and some overhead in the buffer.
constexpr uint64_t buffer_bytes_per_heap_byte = 2;
constexpr uint64_t buffer_for_types_and_roots = 8 * mebibyte;
constexpr uint64_t least_heap_buffer = 4 * mebibyte;
constexpr Nanos pause_per_mebibyte = 4 * millisecond;
// The app goes on allocating while the buffer is sent, so this much, or a fifth of the spare memory, is left.
constexpr uint64_t least_memory_left = 24 * mebibyte;

}  // namespace

Result<analysis::HeapSnapshotPlan> plan_heap_snapshot(const HeapSituation& situation) {
  const bool lossless = situation.runtime_major >= 11;
  const uint64_t whole = situation.heap_bytes * buffer_bytes_per_heap_byte + buffer_for_types_and_roots;
  const auto spare = static_cast<uint64_t>(std::max<int64_t>(situation.memory.spare(), 0));
  const uint64_t usable = spare - std::min(spare, std::max(least_memory_left, spare / 5));
  const Nanos pause = static_cast<Nanos>(situation.heap_bytes / mebibyte + 1) * pause_per_mebibyte;
  const uint64_t needed = std::min(lossless ? least_heap_buffer : whole, situation.largest_buffer);

  const bool can_be_forced = usable >= least_heap_buffer;
  if (usable < needed && !(situation.force && can_be_forced)) {
    return Error{
        fmt::format(
            "the app has too little memory to spare: a snapshot of its heap (up to {}) may take {} "
            "and pause it for {}, but it uses {} of its limit of {}, and {} must stay free; raise the "
            "limit{}",
            format_size(situation.heap_bytes), format_size(needed), format_duration(pause),
            format_size(situation.memory.used), format_size(situation.memory.limit),
            format_size(std::max(least_memory_left, spare - usable)),
            can_be_forced ? ", or try within the spare memory with --force (`force: true` in a policy)" : ""),
        ENOSPC};
  }
  // A lossless snapshot needs no large buffer, but its pause is shorter with one.
  const uint64_t affordable = lossless ? std::max(usable / 2, least_heap_buffer) : usable;
  const uint64_t buffer = std::min({whole, affordable, situation.largest_buffer}) / mebibyte * mebibyte;
  return analysis::HeapSnapshotPlan{situation.heap_bytes, buffer, pause, lossless};
}

}  // namespace ep::daemon
