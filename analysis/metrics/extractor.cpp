#include "analysis/metrics/extractor.hpp"

#include <algorithm>

#include "analysis/metrics/app_text.hpp"
#include "analysis/metrics/request_metrics.hpp"
#include "base/text.hpp"

namespace ep::metrics {
namespace {

using nettrace::Kind;

constexpr std::string_view pause_duration = "dotnet.gc.pause.duration";
constexpr std::string_view pause_time = "dotnet.gc.pause.time";
constexpr std::string_view suspension_duration = "dotnet.gc.suspension.duration";
constexpr std::string_view lock_wait_duration = "dotnet.monitor.lock_wait.duration";
constexpr std::string_view method_duration = "dotnet.jit.method.duration";
constexpr std::string_view exceptions = "dotnet.exceptions";
constexpr std::string_view starvations = "dotnet.thread_pool.starvations";

Observation from_event(std::string_view metric, Timestamp time, double value) {
  return {.metric = built_in_metric(metric), .reading = {.time = time, .value = value}};
}

double seconds_in(Nanos length) {
  return static_cast<double>(length) / second;
}

}  // namespace

bool Extractor::reads(const nettrace::EventType& type, std::string_view metric) {
  const auto is = [&](auto... names) { return metric.empty() || ((metric == names) || ...); };
  switch (type.kind) {
    case Kind::suspend_begin:
    case Kind::suspend_end:
    case Kind::restart_begin:
    case Kind::restart_end:
      return is(pause_duration, pause_time, suspension_duration);
    case Kind::contention_stop:
      return is(lock_wait_duration);
    case Kind::jit_start:
    case Kind::method_load:
      return is(method_duration);
    case Kind::exception_thrown:
      return is(exceptions);
    case Kind::pool_adjustment:
      return is(starvations);
    case Kind::event_counters:
    case Kind::metrics:
      return metric.empty() ||
             !is(pause_duration, suspension_duration, lock_wait_duration, method_duration, starvations);
    default:
      return analysis::is_window(type) || analysis::is_own_pause(type) || gives_request_metric(type, metric);
  }
}

bool Extractor::observe(const nettrace::Event& event, const Observe& out) {
  if (analysis::is_window(*event.type)) {
    observe_window(event);
    return true;
  }
  if (analysis::is_own_pause(*event.type)) {
    own_pause_ = analysis::decode_own_pause(event);
    forget_unfinished();
    return true;
  }
  const uint64_t times = weights_.weigh(event).events;
  if (times == 1 && own_pause_.within == 0) return observe_once(event, out);
  return observe_once(event, [&](Observation observation) {
    if (observation.metric->instrument == Instrument::counter)
      observation.reading.value *= static_cast<double>(times);
    if (observation.metric->instrument == Instrument::histogram) observation.reading.times = times;
    out(apart_from_own_pause(std::move(observation)));
  });
}

// A pause for a heap snapshot or a core is no fault of the app's locks or of its GC. Other values stay as
// they are, because a request that we held up was slow for its caller too.
Observation Extractor::apart_from_own_pause(Observation observation) const {
  Reading& reading = observation.reading;
  const bool is_duration = observation.metric->instrument == Instrument::histogram;
  const Nanos length = is_duration        ? static_cast<Nanos>(std::clamp(reading.value, 0.0, 1e9) * second)
                       : reading.interval ? std::max(*reading.interval, second)
                                          : 0;
  if (!own_pause_.falls_in(length, reading.time)) return observation;
  if (observation.metric->name == lock_wait_duration) {
    reading.value = seconds_in(std::max<Nanos>(reading.time - own_pause_.over_by, 0));
    return observation;
  }
  if (observation.metric->name == pause_time) reading.value = 0;
  reading.spans_own_pause = true;
  return observation;
}

void Extractor::observe_window(const nettrace::Event& event) {
  const analysis::Window window = analysis::decode_window(event);
  weights_.note(window, event.time);
  if (!window.closes()) return;
  const nettrace::TypePtr type = window.event_type();
  if (reads(*type, pause_duration) || reads(*type, method_duration)) forget_unfinished();
}

bool Extractor::observe_once(const nettrace::Event& event, const Observe& out) {
  switch (event.type->kind) {
    case Kind::contention_stop: {
      const analysis::ContentionStop stop = analysis::decode_contention_stop(event);
      if (!stop.waited) return false;
      if (!stop.is_runtime_lock) out(from_event(lock_wait_duration, event.time, seconds_in(*stop.waited)));
      return true;
    }
    case Kind::exception_thrown: {
      Observation thrown = from_event(exceptions, event.time, 1);
      thrown.labels.emplace_back(exception_label,
                                 publishable(to_utf8(analysis::decode_exception(event).type)));
      out(thrown);
      return true;
    }
    case Kind::pool_adjustment: {
      const auto adjustment = analysis::decode_pool_adjustment(event);
      if (!adjustment) return false;
      // The other reasons add 0, so that the series is there before the first starvation.
      const bool starved = adjustment->reason == analysis::PoolAdjustment::Reason::starvation;
      out(from_event(starvations, event.time, starved ? 1 : 0));
      return true;
    }
    case Kind::jit_start:
      compilations_.start(event);
      return true;
    case Kind::method_load:
      if (const auto started = compilations_.finish(event.thread, analysis::decode_method_load(event)))
        out(from_event(method_duration, event.time, seconds_in(event.time - started->time)));
      return true;
    case Kind::event_counters:
      return payload_.read(event) && counters_.observe(event, payload_, out);
    case Kind::metrics:
      return payload_.read(event) && meters_.observe(event, payload_, out);
    default:
      if (gives_request_metric(*event.type, {})) {
        if (const auto observation = observe_request_event(event)) out(*observation);
      }
      observe_suspension(event, out);
      return true;
  }
}

void Extractor::forget_unfinished() {
  pauses_.reset();
  compilations_ = {};
}

void Extractor::observe_suspension(const nettrace::Event& event, const Observe& out) {
  const std::optional<analysis::Pause> pause = pauses_.observe(event);
  if (!pause) return;
  out(from_event(pause_duration, event.time, seconds_in(pause->length)));
  if (pause->suspension) out(from_event(suspension_duration, event.time, seconds_in(*pause->suspension)));
  // .NET 6 has no counter for the total.
  Observation total = from_event(pause_time, event.time, seconds_in(pause->length));
  total.quality = Quality::stand_in;
  out(total);
}

}  // namespace ep::metrics
