#include "analysis/events/windows.hpp"

#include <algorithm>
#include <cmath>

namespace ep::analysis {
namespace {

// Each batch repeats its Window events. So an older one is left over from a window whose end was lost.
constexpr Nanos longest_window_life = 2 * second;
constexpr size_t max_open_windows = 256;
constexpr double max_window_weight = 1e6;

}  // namespace

nettrace::TypePtr Window::event_type() const {
  return nettrace::make_event_type({.provider = provider, .id = event_id, .name = event_name});
}

nettrace::EncodedEvent encode(const Window& window) {
  static const nettrace::TypePtr type = nettrace::make_event_type(
      {.provider = nettrace::own_provider,
       .id = window_event_id,
       .name = "Window",
       .layout = "text Provider, u32 EventId, text EventName, f64 Weight, i64 StandsForNs"});
  nettrace::EncodedEvent event{type, {}};
  put_text16z(event.payload, window.provider);
  put<uint32_t>(event.payload, window.event_id);
  put_text16z(event.payload, window.event_name);
  put<double>(event.payload, window.weight);
  put<Nanos>(event.payload, window.stands_for);
  return event;
}

Window decode_window(const nettrace::Event& event) {
  Cursor in(event.payload);
  Window window{in.text16z(), in.u32(), in.text16z(), in.read<double>(), in.read<Nanos>()};
  window.weight = window.weight > 0 ? std::clamp(window.weight, 1.0, max_window_weight) : 0;
  window.stands_for = std::clamp<Nanos>(window.stands_for, 1, hour);
  return window;
}

void WindowWeights::note(const Window& window, Timestamp time, std::string_view policy) {
  std::erase_if(open_, [&](const Open& open) {
    return time - open.noted_at > longest_window_life ||
           (open.window.event_id == window.event_id && open.window.provider == window.provider &&
            open.policy == policy);
  });
  if (!window.closes() && open_.size() < max_open_windows)
    open_.push_back({std::string(policy), window, time});
}

Weight WindowWeights::weigh_in_window(const nettrace::Event& event, std::string_view policy) {
  const auto open = std::ranges::find_if(open_, [&](const Open& one) {
    return one.window.event_id == event.type->id && one.window.provider == event.type->provider &&
           one.policy == policy;
  });
  if (open == open_.end() || event.time - open->noted_at > longest_window_life) return {};
  double whole = 0;
  open->fraction = std::modf(open->fraction + open->window.weight, &whole);
  return {static_cast<uint64_t>(whole), open->window.stands_for};
}

}  // namespace ep::analysis
