// From the events of one recording, in time order, to observations.
#pragma once

#include "analysis/events/compilations.hpp"
#include "analysis/events/heap_events.hpp"
#include "analysis/events/pauses.hpp"
#include "analysis/events/windows.hpp"
#include "analysis/metrics/event_counters.hpp"
#include "analysis/metrics/meters.hpp"

namespace ep::metrics {

class Extractor {
 public:
  explicit Extractor(bool counters_as_sent) : counters_(counters_as_sent) {}

  // Whether events of this type can bear on the metric of this name, or on any if the name is empty.
  static bool reads(const nettrace::EventType& type, std::string_view metric = {});

  // False for an event that should have held a value, but whose value could not be read.
  bool observe(const nettrace::Event& event, const Observe& out);
  // Call it after a loss of events, which may include the end of a pause or a compilation.
  void forget_unfinished();

 private:
  Observation apart_from_own_pause(Observation observation) const;
  bool observe_once(const nettrace::Event& event, const Observe& out);
  void observe_window(const nettrace::Event& event);
  void observe_suspension(const nettrace::Event& event, const Observe& out);

  nettrace::PayloadReader payload_;
  analysis::WindowWeights weights_;
  analysis::OwnPause own_pause_;
  analysis::PauseTracker pauses_;
  analysis::CompilationTracker<> compilations_;
  EventCounters counters_;
  Meters meters_;
};

}  // namespace ep::metrics
