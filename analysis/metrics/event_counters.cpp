#include "analysis/metrics/event_counters.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/metrics/app_text.hpp"

namespace ep::metrics {
namespace {

struct RuntimeCounter {
  std::string_view counter;
  std::string_view metric;
  double scale = 1;
  const char* generation = nullptr;
  bool sends_total = false;
};

// The runtime's megabyte is a million bytes.
constexpr auto runtime_counters = std::to_array<RuntimeCounter>({
    {"cpu-usage", "dotnet.process.cpu.utilization", 0.01},
    {"working-set", "dotnet.process.memory.working_set", 1e6},
    {"alloc-rate", "dotnet.gc.heap.total_allocated"},
    {"gc-committed", "dotnet.gc.last_collection.memory.committed_size", 1e6},
    {"gen-0-size", "dotnet.gc.last_collection.heap.size", 1, "gen0"},
    {"gen-1-size", "dotnet.gc.last_collection.heap.size", 1, "gen1"},
    {"gen-2-size", "dotnet.gc.last_collection.heap.size", 1, "gen2"},
    {"loh-size", "dotnet.gc.last_collection.heap.size", 1, "loh"},
    {"poh-size", "dotnet.gc.last_collection.heap.size", 1, "poh"},
    {"total-pause-time-by-gc", "dotnet.gc.pause.time", 1e-3},
    {"threadpool-thread-count", "dotnet.thread_pool.thread.count"},
    {"threadpool-queue-length", "dotnet.thread_pool.queue.length"},
    {"threadpool-completed-items-count", "dotnet.thread_pool.work_item.count"},
    {"monitor-lock-contention-count", "dotnet.monitor.lock_contentions"},
    {"active-timer-count", "dotnet.timer.count"},
    {"assembly-count", "dotnet.assembly.count"},
    {"exception-count", "dotnet.exceptions"},
    {"time-in-jit", "dotnet.jit.compilation.time", 1e-3},
    {"il-bytes-jitted", "dotnet.jit.compiled_il.size", 1, nullptr, true},
    {"methods-jitted-count", "dotnet.jit.compiled_methods", 1, nullptr, true},
});

constexpr auto collection_counters =
    std::to_array<std::string_view>({"gen-0-gc-count", "gen-1-gc-count", "gen-2-gc-count"});

// Some runtimes send an extra sample just after a regular one. An average over less than this many seconds is
// meaningless, and is ignored.
constexpr double shortest_average = 0.02;
constexpr double longest_interval = 1e6;

}  // namespace

bool EventCounters::observe(const nettrace::Event& event, const nettrace::PayloadReader& payload,
                            const Observe& out) {
  const nettrace::Value* increase = payload.find("Increment");
  const nettrace::Value* value = increase != nullptr ? increase : payload.find("Mean");
  const double seconds = payload.number("IntervalSec");
  if (value == nullptr || !std::isfinite(value->as_number()) || !std::isfinite(seconds)) return false;
  if (increase == nullptr && seconds < shortest_average) return true;
  const Reading reading{.time = event.time,
                        .value = value->as_number(),
                        .interval = std::llround(std::clamp(seconds, 1e-9, longest_interval) * second)};

  const std::string counter = payload.text("Name");
  if (!as_sent_ && event.type->provider == "System.Runtime" && observe_runtime_counter(counter, reading, out))
    return true;
  auto metric = std::make_shared<Metric>(
      Metric{.name = publishable(event.type->provider + "." + counter),
             .instrument = increase != nullptr ? Instrument::counter : Instrument::gauge,
             .unit = publishable(payload.text("DisplayUnits")),
             .description = publishable(payload.text("DisplayName"))});
  out({std::move(metric), parse_metadata(payload.text("Metadata")), reading, Quality::event_counter});
  return true;
}

bool EventCounters::observe_runtime_counter(const std::string& counter, Reading reading, const Observe& out) {
  if (const auto* found = std::ranges::find(collection_counters, counter);
      found != collection_counters.end()) {
    observe_collections(static_cast<size_t>(found - collection_counters.begin()), reading, out);
    return true;
  }
  const auto* known = std::ranges::find(runtime_counters, counter, &RuntimeCounter::counter);
  if (known == runtime_counters.end()) return false;
  if (known->sends_total) {
    double& total = totals_.try_emplace(counter, reading.value).first->second;
    reading.value -= std::exchange(total, reading.value);
  }
  reading.value *= known->scale;
  Labels labels;
  if (known->generation != nullptr) labels.emplace_back(generation_label, known->generation);
  out({built_in_metric(known->metric), std::move(labels), std::move(reading), Quality::event_counter});
  return true;
}

// The runtime counts a collection in every generation that it covers, OpenTelemetry only in the oldest. The
// three counts come in order, each read at its own moment, so a difference can be negative. It is then
// carried over to the next interval.
void EventCounters::observe_collections(size_t generation, const Reading& reading, const Observe& out) {
  collections_.at(generation) += reading.value;
  if (generation > 0) collections_.at(generation - 1) -= reading.value;
  if (generation + 1 < collections_.size()) return;
  for (size_t index = 0; index < collections_.size(); ++index) {
    Reading own = reading;
    own.value = std::max(collections_[index], 0.0);
    collections_[index] -= own.value;
    out({built_in_metric("dotnet.gc.collections"),
         {{generation_label, fmt::format("gen{}", index)}},
         own,
         Quality::event_counter});
  }
}

}  // namespace ep::metrics
