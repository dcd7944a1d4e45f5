// What a source takes inside the app, and whether the app can spare it. docs/safety.md gives the figures.
#pragma once

#include "base/result.hpp"
#include "base/units.hpp"
#include "daemon/process/limits.hpp"

namespace ep::daemon {

struct Cost {
  int64_t threads = 0;
  int64_t descriptors = 0;
  int64_t native_bytes = 0;
  int64_t bytes_to_stop = 0;      // native memory that its rundown takes when it stops
  bool keeps_allocating = false;  // on the GC heap, where a failure can end the app

  void add(const Cost& more);
};

constexpr int64_t mebibytes(int64_t count) {
  return count * static_cast<int64_t>(mebibyte);
}

constexpr Cost session_cost{.threads = 1, .descriptors = 1, .native_bytes = mebibytes(1)};
// The first session costs more, because the runtime then compiles its own tracing code on a background
// thread.
constexpr Cost first_session_cost{2, 3, mebibytes(8)};
// Counters and meters have a thread. They, DiagnosticSource and logging run managed code.
constexpr Cost managed_provider_cost{.threads = 1, .keeps_allocating = true};

// A source needs twice the reserve to open, but only the reserve to keep running, so that it does not open
// and close repeatedly near a limit.
enum class Moment : uint8_t { opening, running };

// Fails with ENOSPC, naming the limit. `heap` is the GC's, and `promised` is what other sources have been
// allowed since `limits` were read.
Status check_room(const Limits& limits, const std::optional<Usage>& heap, const Cost& cost, Moment moment,
                  const Cost& promised = {});

// The time between readings of the limits. It is shorter when the app is near a limit.
Nanos look_interval(const Limits& limits, const std::optional<Usage>& heap);

}  // namespace ep::daemon
