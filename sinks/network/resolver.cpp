#include "sinks/network/resolver.hpp"

#include <netdb.h>

#include "base/thread.hpp"

namespace ep::sinks {
namespace {

Result<std::vector<SocketAddress>> look_up_host(const std::string& host, uint16_t port, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); code != 0) {
    return fail("cannot look up {}: {}", host, gai_strerror(code));
  }
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& address = addresses.emplace_back();
    address.length = entry->ai_addrlen;
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
  }
  freeaddrinfo(found);
  return addresses;
}

}  // namespace

Result<std::vector<SocketAddress>> Resolver::resolve(Timestamp deadline, const Ledger& ledger) {
  if (auto numeric = look_up_host(host_, port_, AI_NUMERICHOST)) return numeric;
  if (!pending_.valid()) {
    const auto lookup = std::make_shared<std::packaged_task<Result<std::vector<SocketAddress>>()>>(
        [host = host_, port = port_] { return look_up_host(host, port, 0); });
    auto answer = lookup->get_future();
    Result<std::thread> thread = start_thread([lookup] { (*lookup)(); });
    if (!thread) return thread.error();
    thread->detach();
    pending_ = std::move(answer);
  }
  while (monotonic_now() < std::min(deadline, ledger.network_deadline())) {
    if (pending_.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready) return pending_.get();
  }
  return os_error("cannot look up " + host_, ETIMEDOUT);
}

}  // namespace ep::sinks
