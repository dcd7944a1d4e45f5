#include "daemon/sources/cost.hpp"

#include <algorithm>
#include <cerrno>

namespace ep::daemon {
namespace {

// A source is stopped when the app has less than these reserves left.
constexpr int64_t thread_reserve = 6;
constexpr int64_t descriptor_reserve = 16;
constexpr int64_t memory_reserve = mebibytes(8);
constexpr int64_t least_heap_reserve = mebibytes(48);
// A thread takes a stack and an arena of malloc's.
constexpr int64_t address_space_of_thread = mebibytes(72);

struct Resource {
  std::optional<Usage> usage;
  int64_t cost = 0;
  int64_t promised = 0;
  int64_t reserve = 0;
  std::string_view name;
  bool in_bytes = false;
};

std::array<Resource, 6> resources(const Limits& limits, const std::optional<Usage>& heap, const Cost& cost,
                                  const Cost& promised) {
  const int64_t heap_reserve =
      std::max(least_heap_reserve, static_cast<int64_t>(heap.value_or(Usage()).limit / 50));
  return {{
      {limits.user_threads, cost.threads, promised.threads, thread_reserve, "threads (ulimit -u)"},
      {limits.cgroup_threads, cost.threads, promised.threads, thread_reserve,
       "threads (the cgroup's pids.max)"},
      {limits.descriptors, cost.descriptors, promised.descriptors, descriptor_reserve,
       "open files (ulimit -n)"},
      {limits.cgroup_memory, cost.native_bytes, promised.native_bytes, memory_reserve + cost.bytes_to_stop,
       "memory (the cgroup's limit)", true},
      {limits.address_space, cost.threads * address_space_of_thread,
       promised.threads * address_space_of_thread, address_space_of_thread, "address space (ulimit -v)",
       true},
      {heap, 0, 0, heap_reserve, "managed heap (the GC's hard limit)", true},
  }};
}

}  // namespace

void Cost::add(const Cost& more) {
  threads += more.threads;
  descriptors += more.descriptors;
  native_bytes += more.native_bytes;
}

Status check_room(const Limits& limits, const std::optional<Usage>& heap, const Cost& cost, Moment moment,
                  const Cost& promised) {
  for (const Resource& resource : resources(limits, heap, cost, promised)) {
    if (!resource.usage || (resource.cost == 0 && !cost.keeps_allocating)) continue;
    const int64_t needed = moment == Moment::opening
                               ? resource.cost + resource.promised + 2 * resource.reserve
                               : resource.reserve;
    if (resource.usage->spare() >= needed) continue;
    const uint64_t limit = resource.usage->limit;
    return Error{
        fmt::format("{} held back: the app is too near its limit of {} {}; this ends when the app has "
                    "room, so raising that limit ends it now",
                    cost.keeps_allocating ? "counters, meters and logs are" : "tracing is",
                    resource.in_bytes ? format_size(limit) + " of" : std::to_string(limit), resource.name),
        ENOSPC};
  }
  return {};
}

Nanos look_interval(const Limits& limits, const std::optional<Usage>& heap) {
  int64_t reserves = std::numeric_limits<int64_t>::max();
  for (const Resource& resource : resources(limits, heap, managed_provider_cost, {})) {
    if (resource.usage) reserves = std::min(reserves, resource.usage->spare() / resource.reserve);
  }
  return reserves < 6 ? 250 * millisecond : reserves < 50 ? second : 5 * second;
}

}  // namespace ep::daemon
