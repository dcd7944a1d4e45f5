// Under a budget, a storm of events is recorded only in windows of time. Our Window event says how to scale
// what was recorded. docs/trace-files.md describes it.
#pragma once

#include "nettrace/own_events.hpp"

namespace ep::analysis {

// It holds for the following events of one type, in one recording.
struct Window {
  std::string provider;
  uint32_t event_id = 0;
  std::string event_name;
  double weight = 1;     // how many events each one stands for; 0 when the window closes
  Nanos stands_for = 0;  // the window, and the pause before it

  bool closes() const { return weight == 0; }
  // A type without fields, which has the Kind of the events that the window is about.
  nettrace::TypePtr event_type() const;
};

constexpr uint32_t window_event_id = 31;

inline bool is_window(const nettrace::EventType& type) {
  return type.id == window_event_id && type.provider == nettrace::own_provider;
}
nettrace::EncodedEvent encode(const Window& window);
Window decode_window(const nettrace::Event& event);

// What one recorded event stands for.
struct Weight {
  uint64_t events = 1;
  Nanos stands_for = 0;  // 0 outside windows, where every event is recorded

  bool is_estimate() const { return stands_for != 0; }
};

// Follows the Window events of one process, in time order.
class WindowWeights {
 public:
  void note(const Window& window, Timestamp time, std::string_view policy = {});
  // Call it once for each event. Weights are whole numbers, and the fractions carry over to later events.
  Weight weigh(const nettrace::Event& event, std::string_view policy = {}) {
    return open_.empty() ? Weight() : weigh_in_window(event, policy);
  }

 private:
  struct Open {
    std::string policy;
    Window window;
    Timestamp noted_at = 0;
    double fraction = 0.5;
  };

  Weight weigh_in_window(const nettrace::Event& event, std::string_view policy);

  std::vector<Open> open_;
};

}  // namespace ep::analysis
