#pragma once

#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "base/bytes.hpp"
#include "base/log.hpp"

namespace ep::daemon {

// A runtime that is there, but that we cannot talk to.
struct Unreachable {
  uint32_t pid = 0;  // 0 if it is not known
  std::string socket;
  std::string reason;  // with the fix
  // The socket's creation time if its process may be dead, else 0. Another user's socket refuses us whether
  // its process lives or not, so only the newest of these are listed.
  UtcTime doubtful_since = 0;
  std::optional<uint32_t> owner;  // of the socket
  int host_pid = 0;               // if the scan of /proc found it
};

class UnreachableList {
 public:
  // An entry's key is its socket's path, its pid in /proc, or the cookie that it sent to the listener.
  struct Cookie {
    std::string text;
    auto operator<=>(const Cookie&) const = default;
  };
  using Key = std::variant<std::string, int, Cookie>;

  // Logs it, if it is new.
  void set(const Key& key, Unreachable entry);
  void erase(const Key& key) { entries_.erase(key); }
  // Erases all that the scan of /proc found of this process.
  void process_ended(int host_pid);
  std::vector<Unreachable> list() const;

 private:
  std::map<Key, Unreachable> entries_;
  log::Limiter lines_{10, 10 * second};
};

}  // namespace ep::daemon
