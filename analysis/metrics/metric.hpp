// Metrics in OpenTelemetry's terms, and the ones that the runtime has.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace ep::metrics {

enum class Instrument : uint8_t {
  counter,  // only rises
  up_down,  // a level whose series add up to a whole, such as the sizes of the generations
  gauge,
  histogram,  // of seconds, from single events
  summary,    // a meter's histogram, of which the runtime sends only quantiles
};

struct Metric {
  std::string name;
  Instrument instrument = Instrument::gauge;
  std::string unit;
  std::string description;
  std::string meter;  // of an app's or library's instrument
  bool built_in = false;
};

using MetricPtr = std::shared_ptr<const Metric>;
using Labels = std::vector<std::pair<std::string, std::string>>;

struct Quantile {
  double quantile = 0;
  double value = 0;
};

struct Reading {
  Timestamp time = 0;
  double value = 0;  // a counter's increase, a level, a histogram's observation, or a summary's sum
  // Absent for a single event. For a polled value, the time that it covers, or 0 if the runtime did not say.
  std::optional<Nanos> interval;
  std::optional<uint64_t> count;  // of a summary, from .NET 8
  std::vector<Quantile> quantiles;
  uint64_t times = 1;            // how many equal observations a histogram's reading stands for
  bool spans_own_pause = false;  // it covers a time in which we had stopped the app
};

// A built-in metric can have several of these sources at once. Only the best counts; they are listed worst
// first.
enum class Quality : uint8_t { stand_in, event_counter, meter, event };

struct Observation {
  MetricPtr metric;
  Labels labels;
  Reading reading;
  Quality quality = Quality::event;
};

using Observe = std::function<void(const Observation&)>;

// Null for any other name.
MetricPtr built_in_metric(std::string_view name);
std::span<const MetricPtr> built_in_metrics();

constexpr const char* generation_label = "gc.heap.generation";
constexpr const char* exception_label = "error.type";

// For a unit of time, size or share: what turns a value into seconds, bytes or a ratio. Otherwise 1.
double to_base_unit(std::string_view unit);

}  // namespace ep::metrics
