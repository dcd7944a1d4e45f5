// Lines for standard error. Control characters in them are escaped, so they may quote any text.
#pragma once

#include <fmt/core.h>

#include "base/time.hpp"

namespace ep::log {

enum class Level { debug, info, warning, error };

void set_level(Level lowest);
void write(Level level, std::string_view message);

// From now on a thread of its own writes the lines, so a full pipe never blocks the caller. Lines that
// overflow its queue are counted in the log.
void write_in_background();
// Waits for the queued lines, for a second at most.
void flush();

// Limits a kind of line that could repeat without end: `burst` lines at once, then one in each `interval`.
class Limiter {
 public:
  Limiter(int burst, Nanos interval) : burst_(burst), interval_(interval) {}

  // Whether a line may be written now. A true result counts towards the limit.
  bool allows(Timestamp now = monotonic_now());

 private:
  int burst_;
  Nanos interval_;
  Timestamp refilled_at_ = 0;  // when the whole burst is allowed again
};

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace ep::log
