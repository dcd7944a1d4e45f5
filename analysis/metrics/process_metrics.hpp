// The series of one process, from any number of its recordings.
#pragma once

#include <set>

#include "analysis/metrics/extractor.hpp"
#include "analysis/metrics/single_copy.hpp"
#include "nettrace/batch.hpp"

namespace ep::metrics {

// In seconds. There is one more bucket, for what is longer.
constexpr auto histogram_bounds = std::to_array(
    {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0});

struct Series {
  MetricPtr metric;
  Labels labels;
  UtcTime started = 0;
  double value = 0;                 // the total since `started`, or the latest level
  std::optional<uint64_t> count;    // of the observations in that total
  std::vector<uint64_t> buckets;    // of a histogram; not cumulative
  std::vector<Quantile> quantiles;  // of a summary's latest interval
};

class ProcessMetrics {
 public:
  static constexpr size_t max_app_series = 2000;
  static constexpr size_t max_series_per_built_in = 200;

  // Told of each reading that counts, after its series has taken it in.
  using Listener = std::function<void(const Series&, const Reading&)>;

  ProcessMetrics() = default;
  // Follows only the metric of this name. An EventCounter, the runtime's too, also goes by its bare name.
  ProcessMetrics(std::string metric, Listener listener)
      : only_(std::move(metric)), listener_(std::move(listener)) {}

  void observe(Source source, const nettrace::Batch& batch, bool after_gap = false);
  void end(Source source);
  bool has_sources() const { return !extractors_.empty(); }

  // In order of name, and without the levels that are no longer reported.
  void for_each(const std::function<void(const Series&)>& visit) const;
  uint64_t overflowed() const { return overflowed_; }
  uint64_t unreadable() const { return unreadable_; }

 private:
  struct Entry {
    Series series;
    SingleCopy<Reading> copies;
    Timestamp stale_at = never;   // by the events' clock
    Timestamp hidden_at = never;  // by the daemon's clock, because a frozen app's events stop
  };
  struct Family {
    std::map<Labels, Entry> entries;
    Quality quality = Quality::stand_in;
    std::set<Source> sources;  // those that have sent this quality
  };
  using FamilyKey = std::tuple<std::string, std::string, Instrument>;  // name, meter, instrument

  void take(Source source, const Observation& observation);
  bool is_best_quality(Family& family, Source source, Quality quality);
  Entry* entry_for(Family& family, const Observation& observation);
  void apply(Entry& entry, const Reading& reading);
  void erase_entries(const std::function<bool(const Entry&)>& condition);

  std::string only_;
  Listener listener_;
  std::map<Source, Extractor> extractors_;
  std::map<FamilyKey, Family, std::less<>> families_;
  size_t app_series_ = 0;
  uint64_t overflowed_ = 0;
  uint64_t unreadable_ = 0;
  Nanos utc_offset_ = 0;
  Timestamp next_sweep_ = 0;
};

// Calls `visit` with each event of a built block whose type is `wanted`. A block with none is not read.
void for_each_event(const nettrace::Block& block,
                    const std::function<bool(const nettrace::EventType&)>& wanted,
                    const std::function<void(const nettrace::Event&)>& visit);

}  // namespace ep::metrics
