#include "analysis/aggregates/collector.hpp"
#include "analysis/metrics/runtime_counter.hpp"

namespace ep::report {
namespace {

// Adds up a counter that sends increases, and finds its busiest second.
class CounterSum {
 public:
  CounterSum(std::string_view name, CounterTotal& sum) : counter_(name), sum_(sum) {}

  void observe(const nettrace::Event& event) {
    const auto reading = counter_.read(event);
    if (!reading) return;
    const auto increase = static_cast<uint64_t>(std::clamp(reading->value, 0.0, 1e12));
    const Nanos interval = reading->interval.value_or(0);
    sum_.total += increase;
    accumulate(sum_.observed, interval);

    // Readings that come more often than once a second are taken together.
    if (window_.length >= 900 * millisecond) {
      window_ = {};
      in_window_ = 0;
    }
    if (window_.length == 0) window_.start = event.time - interval;
    window_.length += interval;
    in_window_ += increase;
    const auto rate =
        static_cast<uint64_t>(static_cast<double>(in_window_) / std::max(ratio(window_.length, second), 1.0));
    if (rate <= sum_.peak_per_second) return;
    sum_.peak_per_second = rate;
    sum_.peak = window_;
  }

 private:
  metrics::RuntimeCounter counter_;
  CounterTotal& sum_;
  Interval window_;
  uint64_t in_window_ = 0;
};

class CounterCollector : public Collector {
 public:
  explicit CounterCollector(Workspace& work) : counters_(work.result.counters) {}

  bool reads(const nettrace::EventType& type) const override {
    return metrics::RuntimeCounter::may_hold_one(type);
  }

  void observe(const nettrace::Event& event) override {
    throws_.observe(event);
    lock_waits_.observe(event);
    if (const auto compiled = compiled_methods_.read(event)) counters_.is_native_aot = compiled->value == 0;
  }

  void finish() override {}

 private:
  Counters& counters_;
  CounterSum throws_{"exception-count", counters_.throws};
  CounterSum lock_waits_{"monitor-lock-contention-count", counters_.lock_waits};
  metrics::RuntimeCounter compiled_methods_{"methods-jitted-count"};
};

}  // namespace

CollectorPtr make_counter_collector(Workspace& work) {
  return std::make_unique<CounterCollector>(work);
}

}  // namespace ep::report
