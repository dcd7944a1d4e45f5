#include "analysis/metrics/process_metrics.hpp"

#include <algorithm>

namespace ep::metrics {
namespace {

// A level that the app has stopped reporting goes after this long, or after five intervals if that is longer.
constexpr Nanos shortest_life = minute;
constexpr Nanos sweep_interval = 10 * second;

bool is_level(const Metric& metric) {
  return metric.instrument == Instrument::gauge || metric.instrument == Instrument::up_down;
}

}  // namespace

void for_each_event(const nettrace::Block& block,
                    const std::function<bool(const nettrace::EventType&)>& wanted,
                    const std::function<void(const nettrace::Event&)>& visit) {
  std::vector<uint8_t> by_id;
  for (const uint32_t id : block.used_types) {
    if (!wanted(*block.types->at(id))) continue;
    by_id.resize(block.types->size());
    by_id[id] = 1;
  }
  if (by_id.empty()) return;
  for (nettrace::RowReader rows(block); rows.next();) {
    if (rows.row().type != nullptr && by_id[rows.row().type_id] != 0) {
      visit(rows.row());
    } else {
      rows.skip_repeats(never, block.rows.size());
    }
  }
}

void ProcessMetrics::observe(Source source, const nettrace::Batch& batch, bool after_gap) {
  Extractor& extractor =
      extractors_.try_emplace(source, !only_.empty() && !built_in_metric(only_)).first->second;
  if (after_gap || !batch.gaps.empty()) extractor.forget_unfinished();
  utc_offset_ = batch.utc_offset;
  const Observe out = [&](const Observation& observation) { take(source, observation); };
  for_each_event(
      batch.block, [&](const nettrace::EventType& type) { return Extractor::reads(type, only_); },
      [&](const nettrace::Event& event) {
        if (Meters::tells_of_overflow(*event.type)) ++overflowed_;
        if (!extractor.observe(event, out)) ++unreadable_;
      });
  if (const Timestamp now = batch.block.last; now >= next_sweep_) {
    next_sweep_ = now + sweep_interval;
    erase_entries([&](const Entry& entry) { return entry.stale_at < now; });
  }
}

void ProcessMetrics::end(Source source) {
  if (extractors_.erase(source) == 0) return;
  for (auto& [key, family] : families_) {
    family.sources.erase(source);
    for (auto& labelled : family.entries) {
      Entry& entry = labelled.second;
      entry.copies.end(source, [&](const Reading& reading) { apply(entry, reading); });
    }
  }
  if (!has_sources()) return;  // what is left are the process's last values
  // Levels that have lost their last source are removed, because they would go out of date. Totals stay
  // valid.
  erase_entries(
      [](const Entry& entry) { return is_level(*entry.series.metric) && !entry.copies.has_source(); });
}

void ProcessMetrics::for_each(const std::function<void(const Series&)>& visit) const {
  const Timestamp now = monotonic_now();
  for (const auto& [key, family] : families_) {
    for (const auto& [labels, entry] : family.entries) {
      if (now <= entry.hidden_at) visit(entry.series);
    }
  }
}

void ProcessMetrics::take(Source source, const Observation& observation) {
  const Metric& metric = *observation.metric;
  const bool event_counter = !metric.built_in && observation.quality == Quality::event_counter;
  if (!only_.empty() && metric.name != only_ && !(event_counter && metric.name.ends_with("." + only_)))
    return;
  auto family = families_.find(std::tie(metric.name, metric.meter, metric.instrument));
  if (family == families_.end()) {
    if (!metric.built_in && app_series_ >= max_app_series) {
      ++overflowed_;
      return;
    }
    family = families_.try_emplace({metric.name, metric.meter, metric.instrument}).first;
  }
  if (metric.built_in && !is_best_quality(family->second, source, observation.quality)) return;
  Entry* entry = entry_for(family->second, observation);
  if (entry == nullptr) return;
  entry->copies.offer(source, observation.reading, [&](const Reading& reading) { apply(*entry, reading); });
}

bool ProcessMetrics::is_best_quality(Family& family, Source source, Quality quality) {
  if (quality < family.quality && !family.sources.empty()) return false;
  if (quality > family.quality) family.entries.clear();  // else events that both sources saw count twice
  if (quality != family.quality) family.sources.clear();
  family.quality = quality;
  family.sources.insert(source);
  return true;
}

ProcessMetrics::Entry* ProcessMetrics::entry_for(Family& family, const Observation& observation) {
  if (const auto found = family.entries.find(observation.labels); found != family.entries.end())
    return &found->second;
  const Metric& metric = *observation.metric;
  const bool full =
      metric.built_in ? family.entries.size() >= max_series_per_built_in : app_series_ >= max_app_series;
  if (full) ++overflowed_;
  if (full && metric.instrument != Instrument::counter) return nullptr;
  // A counter's total stays right: what does not fit goes into one more series, as OpenTelemetry does it.
  const Labels labels = full ? Labels{{"otel.metric.overflow", "true"}} : observation.labels;
  const MetricPtr shared =
      family.entries.empty() ? observation.metric : family.entries.begin()->second.series.metric;
  const auto [entry, is_new] = family.entries.try_emplace(labels);
  if (is_new) {
    const Reading& first = observation.reading;
    entry->second.series = {shared, labels, first.time - first.interval.value_or(0) + utc_offset_};
    if (!metric.built_in) ++app_series_;
  }
  return &entry->second;
}

void ProcessMetrics::apply(Entry& entry, const Reading& reading) {
  Series& series = entry.series;
  switch (series.metric->instrument) {
    case Instrument::counter:
      // A polled total that falls has been reset.
      series.value += std::max(reading.value, 0.0);
      break;
    case Instrument::up_down:
    case Instrument::gauge:
      series.value = reading.value;
      entry.stale_at = reading.time + std::max(shortest_life, 5 * reading.interval.value_or(0));
      entry.hidden_at = monotonic_now() + (entry.stale_at - reading.time);
      break;
    case Instrument::histogram:
      series.value += reading.value * static_cast<double>(reading.times);
      series.count = series.count.value_or(0) + reading.times;
      series.buckets.resize(histogram_bounds.size() + 1);
      series.buckets[static_cast<size_t>(std::ranges::lower_bound(histogram_bounds, reading.value) -
                                         histogram_bounds.begin())] += reading.times;
      break;
    case Instrument::summary:
      series.value += reading.value;
      if (reading.count) series.count = series.count.value_or(0) + *reading.count;
      series.quantiles = reading.quantiles;
      break;
  }
  if (listener_) listener_(series, reading);
}

void ProcessMetrics::erase_entries(const std::function<bool(const Entry&)>& condition) {
  for (auto& [key, family] : families_) {
    std::erase_if(family.entries, [&](const auto& labelled) {
      if (!condition(labelled.second)) return false;
      if (!labelled.second.series.metric->built_in) --app_series_;
      return true;
    });
  }
  std::erase_if(families_, [](const auto& keyed) { return keyed.second.entries.empty(); });
}

}  // namespace ep::metrics
