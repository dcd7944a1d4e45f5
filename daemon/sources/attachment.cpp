#include "daemon/sources/attachment.hpp"

#include <algorithm>

namespace ep::daemon {
namespace {

constexpr size_t max_sampler_windows = 256;

}  // namespace

void SamplerWindows::open(Timestamp time) {
  if (open_++ > 0) return;
  windows_.emplace_back(time, never);
  if (windows_.size() > max_sampler_windows) windows_.pop_front();
}

void SamplerWindows::close(Timestamp time) {
  if (--open_ == 0) windows_.back().second = time;
}

bool SamplerWindows::contains(Timestamp time) const {
  const auto window = std::ranges::lower_bound(windows_, time, {}, &std::pair<Timestamp, Timestamp>::second);
  return window != windows_.end() && window->first <= time;
}

}  // namespace ep::daemon
