#include "daemon/recording/window_gate.hpp"

#include <algorithm>

#include "analysis/events/windows.hpp"

namespace ep::daemon {
namespace {

constexpr size_t openings_kept = 16;

nettrace::EncodedEvent window_event(const nettrace::EventType& type, double weight, Nanos stands_for) {
  return analysis::encode(analysis::Window{type.provider, type.id, type.name, weight, stands_for});
}

}  // namespace

void WindowGate::open(const Opening& opening) {
  if (openings_.size() >= openings_kept) {
    if (closing_ == &openings_.front()) types_.clear();
    openings_.pop_front();
  }
  openings_.push_back(opening);
}

bool WindowGate::admit(const nettrace::Event& event, nettrace::BlockBuilder& builder) {
  const auto opening = std::find_if(openings_.rbegin(), openings_.rend(), [&](const Opening& one) {
    return one.from <= event.time && event.time < one.until;
  });
  if (opening == openings_.rend()) return false;
  closing_ = &*opening;
  Seen& seen = types_[event.type->key];
  if (!seen.type) seen.type = event.type->shared_from_this();
  if (opening->stands_for != 0 && !std::exchange(seen.is_announced, true))
    builder.add(window_event(*event.type, opening->weight, opening->stands_for).at(event.time));
  return true;
}

void WindowGate::write_closing(nettrace::BlockBuilder& builder) {
  const Timestamp time = next_closing();
  for (const auto& [key, seen] : std::exchange(types_, {}))
    builder.add(window_event(*seen.type, 0, 0).at(time));
}

void WindowGate::begin_batch() {
  for (auto& [key, seen] : types_) seen.is_announced = false;
}

}  // namespace ep::daemon
