// The standby is a child process that reads the sessions' sockets while the daemon is stopped.
//
// A runtime that exits waits until each session has written its last events, and a write waits while the
// socket is full. So an app cannot exit while nobody reads. The standby holds a copy of each socket. When the
// daemon's heartbeat stops, it moves their bytes into shared memory, where the daemon finds them later.
#pragma once

#include <atomic>

#include "base/file.hpp"
#include "base/units.hpp"

namespace ep::daemon::standby {

constexpr Nanos heartbeat_interval = shared_wake_interval;
constexpr Nanos longest_silence = 1500 * millisecond;

// A message from the daemon. `watch` comes with the socket. In a stall the standby shuts that socket down,
// unless it has also received `keep`.
struct Order {
  enum class Verb : uint64_t { watch, keep, forget };

  Verb verb = Verb::forget;
  uint64_t stream = 0;
};

// `size` bytes follow it in the store.
struct Piece {
  uint64_t stream = 0;
  uint64_t size = 0;
};

// Memory that both processes map. Its pages are touched only when they are needed.
struct Shared {
  enum class Reader : uint32_t { nobody, daemon, standby };

  // Whoever sets this may read the sockets and use the store. That keeps each stream's bytes in order.
  std::atomic<Reader> reader;
  std::atomic<Timestamp> daemon_seen_at;
  std::atomic<Timestamp> standby_seen_at;
  std::atomic<Timestamp> standby_awake_since;
  std::array<std::atomic<uint64_t>, 8192> shut_down;  // a stream's number, at that number modulo the size
  size_t stored;
  alignas(65536) std::array<uint8_t, 16 * mebibyte> store;

  bool try_lock(Reader who) {
    Reader expected = Reader::nobody;
    return reader.compare_exchange_strong(expected, who);
  }
  void unlock() { reader = Reader::nobody; }
};

// Returns when the daemon's end of `orders` closes.
void serve(const FileDescriptor& orders, Shared& shared);

}  // namespace ep::daemon::standby
