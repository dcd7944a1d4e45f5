#include "daemon/diagnosis/vitals.hpp"

#include <algorithm>

#include "analysis/events/requests.hpp"
#include "analysis/metrics/runtime_counter.hpp"

namespace ep::daemon {
namespace {

struct VitalCounter {
  std::string_view name;
  std::optional<double> Vitals::* figure;
  double scale = 1;
  bool is_increase = false;
};

// The runtime's megabyte is a million bytes, and it gives pauses in milliseconds.
constexpr auto vital_counters = std::to_array<VitalCounter>({
    {"cpu-usage", &Vitals::cpu_percent},
    {"gc-heap-size", &Vitals::heap_bytes, 1e6},
    {"working-set", &Vitals::working_set_bytes, 1e6},
    {"alloc-rate", &Vitals::allocated_bytes_per_second, 1, true},
    {"total-pause-time-by-gc", &Vitals::gc_pause_percent, 0.1, true},
    {"threadpool-thread-count", &Vitals::pool_threads},
    {"threadpool-queue-length", &Vitals::pool_queue},
    {"monitor-lock-contention-count", &Vitals::lock_waits_per_second, 1, true},
    {"exception-count", &Vitals::exceptions_per_second, 1, true},
});

constexpr Nanos least_freshness = 5 * second;
constexpr Nanos request_counting_time = 2 * second;

// All processes share these, as each holds a decoder. Only the I/O thread uses them.
std::vector<metrics::RuntimeCounter>& vital_readers() {
  static std::vector<metrics::RuntimeCounter> readers = [] {
    std::vector<metrics::RuntimeCounter> all;
    all.reserve(vital_counters.size());
    for (const VitalCounter& counter : vital_counters) all.emplace_back(counter.name);
    return all;
  }();
  return readers;
}

bool tells_of_vitals(const nettrace::EventType& type) {
  return metrics::RuntimeCounter::may_hold_one(type) || analysis::is_request(type) ||
         analysis::is_window(type);
}

}  // namespace

void VitalsWatch::observe(const std::string& policy, const nettrace::Batch& batch) {
  const nettrace::Block& block = batch.block;
  if (std::ranges::none_of(block.used_types,
                           [&](uint32_t id) { return tells_of_vitals(*block.types->at(id)); }))
    return;
  for (nettrace::RowReader rows(block); rows.next();) {
    const nettrace::Event& event = rows.row();
    if (metrics::RuntimeCounter::may_hold_one(*event.type)) {
      on_counter(event);
    } else if (analysis::is_request(*event.type)) {
      if (request_policy_.empty() || event.time - request_seen_at_ > minute) request_policy_ = policy;
      if (policy != request_policy_) continue;
      request_seen_at_ = event.time;
      ++request_count_;
    } else if (analysis::is_window(*event.type) && policy == request_policy_) {
      const analysis::Window window = analysis::decode_window(event);
      if (analysis::is_request(*window.event_type())) on_request_window(window, event.time);
    }
  }
  count_requests_until(block.last);
}

void VitalsWatch::on_counter(const nettrace::Event& event) {
  static_assert(vital_counters.size() == counter_count);
  for (size_t index = 0; index < counter_count; ++index) {
    const std::optional<metrics::Reading> reading = vital_readers()[index].read(event);
    if (!reading) continue;
    const Nanos interval = reading->interval.value_or(second);
    if (interval < 100 * millisecond) return;  // an extra sample, just after a regular one
    const VitalCounter& counter = vital_counters[index];
    const double per_second =
        counter.is_increase ? static_cast<double>(second) / static_cast<double>(interval) : 1;
    counters_[index] = {reading->value * counter.scale * per_second,
                        event.time + std::max(3 * interval, least_freshness)};
    return;
  }
}

void VitalsWatch::on_request_window(const analysis::Window& window, Timestamp time) {
  if (window_rate_ > 0) requests_.value = request_count_ * window_rate_;
  sampled_until_ = std::max(sampled_until_, time + 2 * window.stands_for);
  requests_.good_until = std::max(requests_.good_until, sampled_until_ + least_freshness);
  window_rate_ = window.closes()
                     ? 0
                     : window.weight * second / static_cast<double>(std::max<Nanos>(window.stands_for, 1));
  request_count_ = 0;
  counting_since_ = 0;
}

void VitalsWatch::count_requests_until(Timestamp time) {
  if (request_policy_.empty() || time < sampled_until_) return;
  if (counting_since_ != 0 && time - counting_since_ < request_counting_time) return;
  if (counting_since_ != 0)
    requests_ = {request_count_ * second / static_cast<double>(time - counting_since_),
                 time + least_freshness};
  counting_since_ = time;
  request_count_ = 0;
  window_rate_ = 0;
}

Vitals VitalsWatch::read(Timestamp now) const {
  Vitals vitals;
  for (size_t index = 0; index < counter_count; ++index) {
    if (now < counters_[index].good_until) vitals.*vital_counters[index].figure = counters_[index].value;
  }
  if (now < requests_.good_until) vitals.requests_per_second = requests_.value;
  return vitals;
}

}  // namespace ep::daemon
