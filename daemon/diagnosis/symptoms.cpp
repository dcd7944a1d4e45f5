#include "daemon/diagnosis/symptoms.hpp"

#include <algorithm>

#include "analysis/events/system_events.hpp"
#include "analysis/events/windows.hpp"
#include "analysis/metrics/process_metrics.hpp"
#include "analysis/metrics/runtime_counter.hpp"

namespace ep::daemon {
namespace {

using config::Symptom;

struct CounterSignal {
  std::string_view counter;
  Symptom symptom;
  Trend::Threshold threshold;
  bool is_increase = false;
};

// Sizes are in the counters' own units: bytes for alloc-rate, and megabytes for working-set.
constexpr auto counter_signals = std::to_array<CounterSignal>({
    {"working-set", Symptom::memory, {12, 1.1}},
    {"cpu-usage", Symptom::cpu, {20, 1.4}},
    {"alloc-rate", Symptom::allocation, {1e6, 2}, true},
    {"gen-2-gc-count", Symptom::gc, {0.55, 2}, true},
    {"total-pause-time-by-gc", Symptom::gc, {80, 2}, true},
    {"exception-count", Symptom::exceptions, {20, 3}, true},
    {"monitor-lock-contention-count", Symptom::locks, {4, 3}, true},
    {"threadpool-queue-length", Symptom::pool, {8, 2}},
    {"threadpool-thread-count", Symptom::pool, {4, 1.3}},
    {"threadpool-completed-items-count", Symptom::stall, {3, 0.25}, true},
    {"active-timer-count", Symptom::timers, {20, 1.3}},
    {"assembly-count", Symptom::assemblies, {6, 1.02}},
});

// All processes share these, as each holds a decoder. Only the I/O thread uses them.
std::vector<metrics::RuntimeCounter>& counter_readers() {
  static std::vector<metrics::RuntimeCounter> readers = [] {
    std::vector<metrics::RuntimeCounter> all;
    all.reserve(counter_signals.size());
    for (const CounterSignal& signal : counter_signals) all.emplace_back(signal.counter);
    return all;
  }();
  return readers;
}

bool is_signal(const nettrace::EventType& type) {
  using nettrace::Kind;
  return type.kind == Kind::contention_start || type.kind == Kind::contention_stop ||
         type.kind == Kind::thread_created || metrics::RuntimeCounter::may_hold_one(type) ||
         analysis::is_window(type) || analysis::is_resources(type) || analysis::is_own_pause(type);
}

void show(Symptoms& shown, Symptom symptom) {
  shown.set(static_cast<size_t>(symptom));
}

}  // namespace

bool Trend::add(Timestamp time, double value, const Threshold& threshold) {
  constexpr int settling_readings = 3;
  // Two policies may carry the same counter.
  if (readings_ > 0 && time - read_at_ < 500 * millisecond) return false;
  read_at_ = time;
  const auto reading = static_cast<float>(value);
  if (readings_ < settling_readings) {
    ++readings_;
    recent_ = usual_ = reading;
    return false;
  }
  recent_ += (reading - recent_) / 2;
  const bool wants_rise = threshold.factor > 1;
  const bool is_past = wants_rise ? recent_ >= std::max(usual_ * threshold.factor, usual_ + threshold.floor)
                                  : recent_ <= std::min(usual_ * threshold.factor, usual_ - threshold.floor);
  // The usual value follows a recovery quickly, so that the burst of a start does not hide later trouble.
  usual_ += (reading - usual_) / (wants_rise && reading < usual_ ? 4.0F : 30.0F);
  return is_past;
}

Symptoms SymptomWatch::observe(const nettrace::Batch& batch, uint32_t processors) {
  Symptoms shown;
  if (!batch.gaps.empty()) open_waits_ = fewest_open_waits_ = 0;
  metrics::for_each_event(batch.block, is_signal, [&](const nettrace::Event& event) {
    if (analysis::is_window(*event.type)) return on_window(event);
    if (analysis::is_resources(*event.type)) return on_resources(event, shown);
    if (analysis::is_own_pause(*event.type)) {
      own_pause_ = analysis::decode_own_pause(event);
      return;
    }
    switch (event.type->kind) {
      case nettrace::Kind::contention_start:
        ++open_waits_;
        break;
      case nettrace::Kind::contention_stop:
        open_waits_ = std::max<int64_t>(open_waits_ - 1, 0);
        fewest_open_waits_ = std::min(fewest_open_waits_, open_waits_);
        break;
      case nettrace::Kind::thread_created:
        ++threads_started_;
        break;
      default:
        on_counter(event, processors, shown);
    }
  });
  return shown;
}

// The ends of the waits that a window cuts off are not seen.
void SymptomWatch::on_window(const nettrace::Event& event) {
  const analysis::Window window = analysis::decode_window(event);
  if (window.closes() && window.event_type()->kind == nettrace::Kind::contention_start)
    open_waits_ = fewest_open_waits_ = 0;
}

void SymptomWatch::on_counter(const nettrace::Event& event, uint32_t processors, Symptoms& shown) {
  static_assert(counter_signals.size() <= max_signals);
  for (size_t index = 0; index < counter_signals.size(); ++index) {
    const std::optional<metrics::Reading> reading = counter_readers()[index].read(event);
    if (!reading) continue;
    if (own_pause_.falls_in(reading->interval.value_or(second), event.time)) return;
    const CounterSignal& signal = counter_signals.at(index);
    double value = std::clamp(reading->value, 0.0, 1e15);
    if (signal.is_increase)
      value *= second / static_cast<double>(std::max(reading->interval.value_or(second), 100 * millisecond));
    if (signal.symptom == Symptom::cpu) value *= processors;  // it becomes a percentage of one core
    if (trends_.at(index).add(event.time, value, signal.threshold)) show(shown, signal.symptom);
    if (index == 0) on_second(event.time, shown);
    return;
  }
}

// These readings are 1 to 5 s apart, which is too uneven for a Trend.
void SymptomWatch::on_resources(const nettrace::Event& event, Symptoms& shown) {
  constexpr uint64_t readings_of_a_change = 15;
  const double seconds = static_cast<double>(event.time - resources_read_at_) / second;
  if (seconds < 0.5) return;
  const analysis::Resources now = analysis::decode_resources(event);
  const double opened = static_cast<double>(now.descriptors) - descriptors_;
  const double periods = static_cast<double>(now.throttled_periods) - static_cast<double>(throttled_periods_);
  const bool is_throttled = periods * static_cast<double>(now.cpu_period) / second >= seconds / 4;
  descriptor_rises_ = opened >= 3 * seconds ? descriptor_rises_ + 1 : 0;
  thread_rises_ = static_cast<double>(now.threads) - threads_ >= 2 * seconds ? thread_rises_ + 1 : 0;
  throttled_readings_ = is_throttled ? throttled_readings_ + 1 : 0;
  if (descriptor_rises_ >= 3) show(shown, Symptom::descriptors);
  if (thread_rises_ >= 3) show(shown, Symptom::threads);
  if (throttled_readings_ >= 2 && throttled_readings_ <= readings_of_a_change) show(shown, Symptom::cpu);
  resources_read_at_ = event.time;
  descriptors_ = now.descriptors;
  threads_ = now.threads;
  throttled_periods_ = now.throttled_periods;
}

void SymptomWatch::on_second(Timestamp time, Symptoms& shown) {
  const auto stuck = static_cast<double>(std::exchange(fewest_open_waits_, open_waits_));
  if (stuck_waits_.add(time, stuck, {0.7, 1.2})) show(shown, Symptom::locks);
  if (new_threads_.add(time, std::exchange(threads_started_, 0), {1.5, 2})) show(shown, Symptom::threads);
}

}  // namespace ep::daemon
