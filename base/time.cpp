#include "base/time.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <random>

namespace ep {
namespace {

int64_t read_clock(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * second + now.tv_nsec;
}

std::string format_seconds(UtcTime time, const char* format) {
  const time_t seconds = time / second - (time % second < 0 ? 1 : 0);
  tm parts{};
  gmtime_r(&seconds, &parts);
  std::string out(32, '\0');
  out.resize(strftime(out.data(), out.size(), format, &parts));
  return out;
}

}  // namespace

Timestamp monotonic_now() {
  return read_clock(CLOCK_MONOTONIC);
}

UtcTime utc_now() {
  return read_clock(CLOCK_REALTIME);
}

std::string rfc3339(UtcTime time) {
  return fmt::format("{}.{:09}Z", format_seconds(time, "%Y-%m-%dT%H:%M:%S"),
                     (time % second + second) % second);
}

std::string compact_utc(UtcTime time) {
  return format_seconds(time, "%Y%m%dT%H%M%SZ");
}

Nanos jittered(Nanos mean) {
  thread_local std::minstd_rand generator{std::random_device{}()};
  return std::uniform_int_distribution<Nanos>(mean / 2, mean + mean / 2)(generator);
}

Nanos Backoff::next() {
  const Nanos wait = jittered(next_);
  next_ = std::min(next_ * 2, longest_);
  return wait;
}

}  // namespace ep
