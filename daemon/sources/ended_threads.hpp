#pragma once

#include "base/result.hpp"
#include "base/time.hpp"
#include "config/config.hpp"

namespace ep::daemon {

// Limits one app's leak. The runtime never frees about 0.65 KiB for each thread that writes an event to a
// session and then ends, not even when the session stops. So after a first allowance, requests that keep
// being served by new threads are held back for long enough that the leak stays slow.
class EndedThreads {
 public:
  static constexpr int first_runtime_without_leak = 11;
  static constexpr uint64_t allowance = 10'000;
  static constexpr uint64_t per_period = 500;
  static constexpr Nanos period = 60 * minute;

  // The ended threads that one pool's sessions have seen lately.
  struct Tally {
    uint64_t threads = 0;
    Timestamp since = 0;
  };
  using Request = std::vector<config::Provider>;

  // Gives the time until which something in that pool must be held back, if anything must.
  std::optional<Timestamp> add(Tally& tally, uint64_t threads, Timestamp now);
  void hold_back(const Request& request, Timestamp until, Timestamp now);
  // Fails with ENOSPC while the request is held back.
  Status check(const Request& request, Timestamp now) const;

 private:
  struct Held {
    Request request;
    Timestamp until = 0;
  };

  uint64_t total_ = 0;
  std::vector<Held> held_;
};

}  // namespace ep::daemon
