#include "daemon/sources/eventpipe/standby_process.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <map>

#include "io/descriptor_passing.hpp"

namespace ep::daemon::standby {
namespace {

constexpr Nanos reading_interval = 10 * millisecond;

struct Held {
  FileDescriptor socket;
  bool keeps = false;
};
using HeldStreams = std::map<uint64_t, Held>;

// False once the daemon has gone.
bool take_order(const FileDescriptor& orders, HeldStreams& streams) {
  std::array<uint8_t, sizeof(Order)> message{};
  Result<io::Received> received = io::receive_with_descriptor(orders.get(), message);
  if (!received || received->count == 0) return false;
  const auto order = Cursor(message).read<Order>();
  if (received->descriptor) {
    streams[order.stream] = {std::move(received->descriptor)};
  } else if (const auto held = streams.find(order.stream); held != streams.end()) {
    held->second.keeps = true;
    if (order.verb == Order::Verb::forget) streams.erase(held);
  }
  return true;
}

// Moves a socket's bytes to the store. One byte is left, so that the socket is still readable when the daemon
// continues. False if the store is full.
bool store_waiting_bytes(uint64_t stream, const FileDescriptor& socket, Shared& shared) {
  int waiting = 0;
  if (ioctl(socket.get(), FIONREAD, &waiting) != 0 || waiting <= 1) return true;
  const auto size = static_cast<size_t>(waiting - 1);
  const std::span<uint8_t> free = std::span(shared.store).subspan(shared.stored);
  if (sizeof(Piece) + size > free.size()) return false;
  const ssize_t count = recv(socket.get(), &free[sizeof(Piece)], size, MSG_DONTWAIT);
  if (count <= 0) return true;
  const Piece piece{stream, static_cast<uint64_t>(count)};
  std::memcpy(free.data(), &piece, sizeof piece);
  shared.stored += sizeof piece + piece.size;
  return true;
}

// A socket that cannot be read is shut down. The runtime's next write then fails, and it ends the session.
void stand_in(HeldStreams& streams, Shared& shared) {
  const bool may_read = shared.try_lock(Shared::Reader::standby);
  std::erase_if(streams, [&](const auto& entry) {
    const auto& [stream, held] = entry;
    if (may_read && held.keeps && store_waiting_bytes(stream, held.socket, shared)) return false;
    shared.shut_down[stream % shared.shut_down.size()] = stream;
    shutdown(held.socket.get(), SHUT_RD);
    return true;
  });
  if (may_read) shared.unlock();
}

}  // namespace

void serve(const FileDescriptor& orders, Shared& shared) {
  HeldStreams streams;
  while (true) {
    const Timestamp now = monotonic_now();
    if (now - shared.standby_seen_at.exchange(now) > longest_silence) shared.standby_awake_since = now;
    // If both processes were paused, as with a whole container, the daemon's silence is counted from the end
    // of the pause.
    const Timestamp expected_since = std::max<Timestamp>(shared.daemon_seen_at, shared.standby_awake_since);
    const bool is_stalled = now - expected_since > longest_silence;
    if (is_stalled) stand_in(streams, shared);

    const Nanos wait = is_stalled ? reading_interval : heartbeat_interval;
    pollfd order{orders.get(), POLLIN, 0};
    const int ready = poll(&order, 1, streams.empty() ? -1 : static_cast<int>(wait / millisecond));
    if (ready > 0 && !take_order(orders, streams)) return;
  }
}

}  // namespace ep::daemon::standby
