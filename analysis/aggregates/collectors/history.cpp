#include <algorithm>

#include "analysis/aggregates/collector.hpp"
#include "analysis/metrics/runtime_counter.hpp"
#include "analysis/traces/file_overlap.hpp"

namespace ep::report {
namespace {

// Follows the runtime's counters and new threads over time, and notes how the process ended.
class HistoryCollector : public Collector {
 public:
  explicit HistoryCollector(Workspace& work);

  bool reads(const nettrace::EventType& type) const override {
    using enum nettrace::Kind;
    return is_one_of(type, thread_created, pool_worker_start) ||
           metrics::RuntimeCounter::may_hold_one(type) || analysis::is_gc_settings(type) ||
           analysis::tells_memory_load(type);
  }
  void observe(const nettrace::Event& event) override;
  void finish() override;

 private:
  enum class Shape : uint8_t { level, increase, mean };
  struct Followed {
    metrics::RuntimeCounter counter;
    Track* track;
    Shape shape;
    double scale;
  };

  void follow(std::string_view counter, Track& track, Shape shape, double scale = 1);
  void on_counter(const nettrace::Event& event);
  void on_thread_created(const analysis::ThreadCreated& created);
  bool is_sampled(const Period& period) const;
  void measure_cores();

  Workspace& work_;
  History& history_;
  std::vector<Followed> followed_;
  Track cpu_percent_;
  uint32_t highest_thread_id_ = 0;
  int64_t new_thread_ids_ = 0;
};

HistoryCollector::HistoryCollector(Workspace& work) : work_(work), history_(work.result.history) {
  constexpr double megabyte = 1e6;
  follow("cpu-usage", cpu_percent_, Shape::mean);
  follow("working-set", history_.working_set, Shape::level, megabyte);
  follow("gc-heap-size", history_.heap_in_use, Shape::level, megabyte);
  follow("gc-committed", history_.heap_committed, Shape::level, megabyte);
  follow("active-timer-count", history_.timers, Shape::level);
  follow("assembly-count", history_.assemblies, Shape::level);
  follow("threadpool-queue-length", history_.queued_work, Shape::level);
  follow("alloc-rate", history_.allocation_rate, Shape::increase);
  follow("threadpool-completed-items-count", history_.work_item_rate, Shape::increase);
  follow("exception-count", history_.throw_rate, Shape::increase);
  follow("gen-0-gc-count", history_.collection_rate, Shape::increase);
  history_.cores = history_.new_thread_ids = history_.memory_load = work.new_track();
}

void HistoryCollector::follow(std::string_view counter, Track& track, Shape shape, double scale) {
  track = work_.new_track();
  followed_.push_back({metrics::RuntimeCounter(counter), &track, shape, scale});
}

void HistoryCollector::observe(const nettrace::Event& event) {
  using nettrace::Kind;
  if (event.type->kind == Kind::event_counters) {
    on_counter(event);
  } else if (event.type->kind == Kind::thread_created) {
    on_thread_created(analysis::decode_thread_created(event));
  } else if (event.type->kind == Kind::pool_worker_start) {
    if (std::exchange(work_.threads[event.thread].has_new_id, false)) --new_thread_ids_;
  } else if (analysis::is_gc_settings(*event.type)) {
    history_.heap_limit = std::min(analysis::decode_heap_limit(event), max_believable_bytes);
  } else if (const uint32_t load = analysis::decode_memory_load(event); load > 0 && load <= 100) {
    history_.memory_load.average(event.time, load);
  }
}

void HistoryCollector::on_counter(const nettrace::Event& event) {
  for (auto& [counter, track, shape, scale] : followed_) {
    const auto reading = counter.read(event);
    if (!reading) continue;
    const double value = std::clamp(reading->value * scale, 0.0, static_cast<double>(max_believable_bytes));
    const Nanos interval = std::max(reading->interval.value_or(second), 100 * millisecond);
    if (shape == Shape::level) {
      track->lower(event.time, value);
    } else {
      track->average(std::max(event.time - interval, work_.result.start),
                     shape == Shape::mean ? value : value / ratio(interval, second));
    }
    // This gives the count a point in each second, also while no thread starts.
    if (track == &history_.working_set)
      history_.new_thread_ids.lower(event.time, static_cast<double>(new_thread_ids_));
    return;
  }
}

void HistoryCollector::on_thread_created(const analysis::ThreadCreated& created) {
  if (created.managed_id <= highest_thread_id_ || created.is_gc) return;
  highest_thread_id_ = created.managed_id;
  work_.threads[created.os_id].has_new_id = true;
  ++new_thread_ids_;
}

bool HistoryCollector::is_sampled(const Period& period) const {
  const auto overlaps = [&](const analysis::Stretch& off) {
    return off.first < period.until && off.second > period.since;
  };
  return std::ranges::any_of(work_.process.files, [&](const analysis::TraceFile& file) {
    return file.sample_clock && file.first <= period.since && period.since <= file.last &&
           period.until <= work_.coverage.recording_end(file) && std::ranges::none_of(file.off, overlaps);
  });
}

// The counter is steadier than samples that come in bursts, but it is a percentage of a number of cores that
// the trace does not give. So the counter gives the shape, and the samples give the scale.
void HistoryCollector::measure_cores() {
  const Aggregates& result = work_.result;
  if (result.cpu.profile.total == 0) return;
  const Nanos step = std::max({second, history_.cores.step(), result.cpu.series.step()});
  Track sampled = work_.new_track();
  double percent = 0;
  for (Timestamp time = result.start; result.end - time >= step; time += step) {
    const Period period{time, time + step};
    if (!is_sampled(period)) continue;
    sampled.add(time, result.cpu.series.sum(period) / ratio(step, millisecond));
    percent += cpu_percent_.at(time);
  }
  if (percent == 0 || cpu_percent_.points().size() < sampled.points().size() / 2) {
    history_.cores = std::move(sampled);
    return;
  }
  // An estimate can count waiting threads, and so more cores than there are.
  uint32_t processors = 1;
  for (const analysis::TraceFile& file : work_.process.files)
    processors = std::max(processors, file.header.processors);
  const double measured = sampled.sum() / percent;
  const double scale = result.cpu.estimated ? std::min(measured, processors / 100.0) : measured;
  for (const auto& [time, value] : cpu_percent_.points()) history_.cores.add(time, value * scale);
}

void HistoryCollector::finish() {
  measure_cores();
  Aggregates& result = work_.result;
  for (const analysis::TraceFile& file : work_.process.files) {
    if (analysis::ended(file, nettrace::Ending::process_vanished) && file.last >= result.start &&
        file.last <= result.end)
      result.vanished_at = std::max(result.vanished_at.value_or(file.last), file.last);
  }
}

}  // namespace

CollectorPtr make_history_collector(Workspace& work) {
  return std::make_unique<HistoryCollector>(work);
}

}  // namespace ep::report
