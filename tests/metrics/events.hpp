// Made-up batches, for what a real runtime does not do on request.
#pragma once

#include "nettrace/batch.hpp"
#include "nettrace/block_builder.hpp"

namespace ep::test {

inline nettrace::OriginPtr origin_of(const std::string& instance, uint32_t pid = 1) {
  return std::make_shared<nettrace::Origin>(
      nettrace::Origin{.process = {.pid = pid, .instance = instance, .name = "App", .policy = "p"}});
}

// Times are in milliseconds.
class Events {
 public:
  // As a second session would have them: each a little later.
  explicit Events(Nanos skew = 0) : skew_(skew) {}

  Events& at(double milliseconds, uint64_t thread = 1) {
    time_ = hour + static_cast<Nanos>(milliseconds * millisecond) + skew_;
    thread_ = thread;
    return *this;
  }

  template <typename... Values>
  Events& add(const nettrace::TypeDescription& type, const Values&... values) {
    nettrace::EncodedEvent event{nettrace::make_event_type(type), {}};
    (put_value(event.payload, values), ...);
    builder_.add(event.at(time_, thread_));
    return *this;
  }

  template <typename... Values>
  Events& runtime(uint32_t id, const Values&... values) {
    return add({.provider = nettrace::runtime_provider, .id = id, .version = 1}, values...);
  }

  Events& suspend(uint32_t reason) { return runtime(9, reason, uint32_t{0}, clr); }
  Events& suspended() { return runtime(8, clr); }
  Events& restart() { return runtime(7, clr); }
  Events& restarted() { return runtime(3, clr); }
  Events& pause(double start, double length) {
    at(start).suspend(1).at(start + 1).suspended();
    return at(start + length).restart().restarted();
  }
  Events& exception(const std::string& type) {
    return runtime(80, type, std::string("message"), uint64_t{0}, uint32_t{0}, uint16_t{0}, clr);
  }
  Events& lock_wait(double milliseconds) { return runtime(91, uint8_t{0}, clr, milliseconds * 1e6); }

  Events& level(const std::string& name, double mean, std::string_view provider = "System.Runtime",
                const std::string& unit = "") {
    return add({provider, 1, "EventCounters", 0, "text Name, f64 Mean, f64 IntervalSec, text DisplayUnits"},
               name, mean, 1.0, unit);
  }
  Events& increase(const std::string& name, double amount, double seconds = 1) {
    return add({"System.Runtime", 2, "EventCounters", 0, "text Name, f64 Increment, f64 IntervalSec"}, name,
               amount, seconds);
  }

  // `kind` is Gauge, CounterRate, UpDownCounterRate or Histogram.
  Events& meter(const std::string& kind, const std::string& name, const std::string& value,
                const std::string& tags = "", const std::string& meter_name = "M",
                const std::string& unit = "") {
    const std::string event = kind + "ValuePublished";
    return add({"System.Diagnostics.Metrics", 4, event, 0,
                "text meterName, text instrumentName, text unit, text tags, text rate, text value, "
                "text lastValue, text quantiles"},
               meter_name, name, unit, tags, value, value, value, value);
  }

  nettrace::BatchPtr batch() {
    return std::make_shared<nettrace::Batch>(
        nettrace::Batch{.block = builder_.finish(), .utc_offset = utc_now() - 2 * hour});
  }

 private:
  static constexpr uint16_t clr = 0;

  template <typename T>
  static void put_value(Buffer& out, const T& value) {
    put<T>(out, value);
  }
  static void put_value(Buffer& out, const std::string& text) { put_text16z(out, text); }

  nettrace::BlockBuilder builder_;
  Nanos skew_;
  Timestamp time_ = hour;
  uint64_t thread_ = 1;
};

}  // namespace ep::test
