#include "daemon/sources/ended_threads.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace ep::daemon {

std::optional<Timestamp> EndedThreads::add(Tally& tally, uint64_t threads, Timestamp now) {
  if (tally.threads == 0) tally.since = now;
  tally.threads += threads;
  total_ += threads;
  if (tally.threads < per_period) return std::nullopt;
  const Timestamp until = std::exchange(tally, {}).since + period;
  if (total_ < allowance || until <= now) return std::nullopt;
  return until;
}

void EndedThreads::hold_back(const Request& request, Timestamp until, Timestamp now) {
  std::erase_if(held_, [&](const Held& held) { return held.until <= now; });
  held_.push_back({request, until});
}

Status EndedThreads::check(const Request& request, Timestamp now) const {
  const auto holds = [&](const Held& held) { return now < held.until && held.request == request; };
  if (std::ranges::none_of(held_, holds)) return {};
  return Error{
      fmt::format("tracing is held back for up to an hour: over {} threads have ended after writing events, "
                  "and the runtime leaks 0.65 KiB for each; make the app reuse its threads, or leave out the "
                  "events that short-lived threads write",
                  allowance),
      ENOSPC};
}

}  // namespace ep::daemon
