#include <algorithm>
#include <cmath>
#include <deque>

#include "analysis/metrics/process_metrics.hpp"
#include "base/text.hpp"
#include "daemon/triggers/watch.hpp"

namespace ep::triggers {
namespace {

using metrics::Instrument;
using metrics::Reading;
using metrics::Series;

// The values of one poll are sent within this time of each other, and a rate over less is noise.
constexpr Nanos poll_length = 50 * millisecond;

// How many things happened in the last second.
class LastSecond {
 public:
  double at(Timestamp time) {
    while (!slots_.empty() && slots_.front().first <= time - second) slots_.pop_front();
    double total = 0;
    for (const auto& [start, amount] : slots_) total += amount;
    return total;
  }

  void add(Timestamp time, double amount) {
    if (slots_.empty() || time - slots_.back().first >= second / 20) slots_.emplace_back(time, 0);
    slots_.back().second += amount;
  }

 private:
  std::deque<std::pair<Timestamp, double>> slots_;
};

std::string with_unit(double value, std::string_view unit) {
  if (value >= 0 && unit == "s" && value < 1e9) return format_duration(std::llround(value * second));
  if (value >= 0 && unit == "By" && value < 1e18) return format_size(static_cast<uint64_t>(value));
  return fmt::format("{:.6g}", value);
}

// Counters and up-down counters are tested as the sum of their series, as that is what "the exception rate"
// and "the heap's size" mean. Everything else is tested series by series.
class MetricWatch : public Watch {
 public:
  MetricWatch(const config::MetricCondition& condition, Met met)
      : condition_(condition),
        met_(std::move(met)),
        metrics_(condition.metric,
                 [this](const Series& series, const Reading& reading) { take(series, reading); }) {}

  void observe(metrics::Source source, const nettrace::Batch& batch) override {
    metrics_.observe(source, batch);
    finish_poll();
  }

  void end(metrics::Source source) override {
    metrics_.end(source);
    finish_poll();
  }

 private:
  struct Track {
    Timestamp held_since = never;
    Timestamp read_at = 0;
    Timestamp valid_until = never;
    double level = 0;
    double increase = 0;  // accumulated until `elapsed` is long enough for a rate
    Nanos elapsed = 0;
  };

  void take(const Series& series, const Reading& reading) {
    if (reading.spans_own_pause || !selects(series.labels)) return;
    metric_ = series.metric;
    if (metric_->instrument == Instrument::counter && !reading.interval) return take_event(reading);
    if (poll_started_ != never && reading.time - poll_started_ > poll_length) finish_poll();

    if (tracks_.size() > 2 * metrics::ProcessMetrics::max_app_series) tracks_.clear();
    Track& track = tracks_[series.labels];
    const Nanos since_last = track.read_at == 0 ? 0 : reading.time - track.read_at;
    const Nanos interval = reading.interval.value_or(0) > 0 ? *reading.interval : since_last;
    if (reading.time > track.valid_until) track.held_since = never;
    track.read_at = reading.time;
    if (reading.interval)
      track.valid_until = reading.time + std::max(interval * 3 / 2, 5 * poll_length) + second;

    switch (metric_->instrument) {
      case Instrument::counter:
        track.increase += std::max(reading.value, 0.0);
        track.elapsed += interval;
        if (track.elapsed == 0) track.increase = 0;
        if (track.elapsed < poll_length) return;
        track.level =
            std::exchange(track.increase, 0) * second / static_cast<double>(std::exchange(track.elapsed, 0));
        break;
      case Instrument::up_down:
        track.level = reading.value;
        break;
      case Instrument::summary:
        return test(track, reading.time, quantile_to_test(reading));
      default:
        return test(track, reading.time, reading.value);
    }
    poll_started_ = std::min(poll_started_, reading.time);
  }

  void take_event(const Reading& reading) {
    const double before = events_.at(reading.time);
    if (!passes(before)) sum_.held_since = never;
    if (reading.value == 0) return;
    events_.add(reading.time, reading.value);
    test(sum_, reading.time, before + reading.value);
  }

  void finish_poll() {
    const Timestamp time = std::exchange(poll_started_, never);
    if (time == never) return;
    std::erase_if(tracks_, [&](const auto& labelled) { return labelled.second.valid_until < time; });
    if (time > sum_.valid_until) sum_.held_since = never;
    double total = 0;
    sum_.valid_until = time;
    for (const auto& [labels, track] : tracks_) {
      total += track.level;
      sum_.valid_until = std::max(sum_.valid_until, track.valid_until);
    }
    test(sum_, time, total);
  }

  bool selects(const metrics::Labels& labels) const {
    return std::ranges::all_of(condition_.labels, [&](const auto& wanted) {
      return wanted.first == "quantile" || std::ranges::any_of(labels, [&](const auto& label) {
               return label.first == wanted.first && glob_match(wanted.second, label.second);
             });
    });
  }

  // Of the quantiles that the label `quantile` selects, the value that is most likely to pass the threshold.
  std::optional<double> quantile_to_test(const Reading& reading) const {
    const auto wanted = condition_.labels.find("quantile");
    std::optional<double> telling;
    for (const metrics::Quantile& each : reading.quantiles) {
      if (wanted != condition_.labels.end() && !glob_match(wanted->second, fmt::format("{}", each.quantile)))
        continue;
      if (!telling || condition_.above) telling = each.value;
    }
    return telling;
  }

  // In the metric's own unit.
  double threshold() const {
    const double given = condition_.above.value_or(condition_.below.value_or(0));
    return condition_.converted ? given / metrics::to_base_unit(metric_->unit) : given;
  }

  bool passes(double value) const { return condition_.above ? value > threshold() : value < threshold(); }

  void test(Track& track, Timestamp time, std::optional<double> value) {
    if (!value || !passes(*value)) {
      track.held_since = never;
      return;
    }
    track.held_since = std::min(track.held_since, time);
    if (time - track.held_since >= condition_.held_for) met_([&] { return reason(*value); });
  }

  std::string reason(double value) const {
    const char* per = metric_->instrument == Instrument::counter ? "/s" : "";
    return fmt::format("{} was {}{}, {} {}{}{}", metric_->name, with_unit(value, metric_->unit), per,
                       condition_.above ? "above" : "below", with_unit(threshold(), metric_->unit), per,
                       condition_.held_for > 0 ? " for " + format_duration(condition_.held_for) : "");
  }

  config::MetricCondition condition_;
  Met met_;
  metrics::ProcessMetrics metrics_;
  metrics::MetricPtr metric_;
  std::map<metrics::Labels, Track> tracks_;
  Track sum_;
  LastSecond events_;
  Timestamp poll_started_ = never;
};

}  // namespace

std::unique_ptr<Watch> make_metric_watch(const config::MetricCondition& condition, Watch::Met met) {
  return std::make_unique<MetricWatch>(condition, std::move(met));
}

}  // namespace ep::triggers
