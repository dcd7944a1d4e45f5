#include "analysis/metrics/meters.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/metrics/app_text.hpp"

namespace ep::metrics {
namespace {

constexpr size_t max_descriptions = 2000;

std::optional<Instrument> instrument_of(std::string_view event) {
  if (event == "CounterRateValuePublished") return Instrument::counter;
  if (event == "UpDownCounterRateValuePublished") return Instrument::up_down;
  if (event == "GaugeValuePublished") return Instrument::gauge;
  if (event == "HistogramValuePublished" || event == "Base2ExponentialHistogramValuePublished")
    return Instrument::summary;
  return std::nullopt;
}

std::pair<std::string, std::string> meter_and_name(const nettrace::PayloadReader& payload) {
  return {publishable(payload.text("meterName")), publishable(payload.text("instrumentName"))};
}

// The base-2 event has bucket counts but not the index of the first, so it gives no quantiles.
bool read_summary(const nettrace::PayloadReader& payload, Reading& reading) {
  std::optional<std::vector<Quantile>> quantiles = parse_quantiles(payload.text("quantiles"));
  if (!quantiles) return false;
  reading.quantiles = std::move(*quantiles);
  const nettrace::Value* count = payload.find("count");
  if (count == nullptr) return true;
  reading.count = count->as_unsigned();
  reading.value = payload.number("sum");
  return std::isfinite(reading.value);
}

}  // namespace

bool Meters::tells_of_overflow(const nettrace::EventType& type) {
  return type.kind == nettrace::Kind::metrics && type.name.ends_with("LimitReached");
}

bool Meters::observe(const nettrace::Event& event, const nettrace::PayloadReader& payload,
                     const Observe& out) {
  if (event.type->name == "CollectionStart") {
    const nettrace::Value* start = payload.find("intervalStartTime");
    const nettrace::Value* end = payload.find("intervalEndTime");
    const bool known = start != nullptr && end != nullptr && start->as_date() > 0 && end->as_date() > 0;
    interval_ = known ? std::clamp<Nanos>(end->as_date() - start->as_date(), 0, 1000 * hour) : 0;
  } else if (event.type->name == "BeginInstrumentReporting" && descriptions_.size() < max_descriptions) {
    descriptions_[meter_and_name(payload)] = publishable(payload.text("description"));
  }
  const std::optional<Instrument> sent_as = instrument_of(event.type->name);
  if (!sent_as) return true;

  Observation observation{metric_of(payload, *sent_as),
                          parse_tags(payload.text("tags")),
                          {.time = event.time, .interval = interval_},
                          Quality::meter};
  const Instrument instrument = observation.metric->instrument;
  if (instrument == Instrument::summary) {
    if (!read_summary(payload, observation.reading)) return false;
  } else {
    const char* level = *sent_as == Instrument::gauge ? "lastValue" : "value";
    const std::string text = payload.text(instrument == Instrument::counter ? "rate" : level);
    // Empty for a gauge that gave no value, and for a polled counter's first interval.
    if (text.empty()) return true;
    const std::optional<double> number = parse_number(text);
    if (!number) return false;
    observation.reading.value = *number;
  }
  out(observation);
  return true;
}

MetricPtr Meters::metric_of(const nettrace::PayloadReader& payload, Instrument instrument) {
  const auto key = meter_and_name(payload);
  // Our built-in definition is preferred, because the runtime wrongly declares two levels of the thread pool
  // as counters.
  if (MetricPtr known = key.first == "System.Runtime" ? built_in_metric(key.second) : nullptr) return known;
  const auto description = descriptions_.find(key);
  return std::make_shared<Metric>(
      Metric{.name = key.second,
             .instrument = instrument,
             .unit = publishable(payload.text("unit")),
             .description = description == descriptions_.end() ? "" : description->second,
             .meter = key.first});
}

}  // namespace ep::metrics
