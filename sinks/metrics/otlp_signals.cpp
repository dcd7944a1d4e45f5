#include "sinks/metrics/otlp_signals.hpp"

#include <random>

#include "base/log.hpp"
#include "sinks/metrics/daemon_series.hpp"

namespace ep::sinks::otlp {
namespace {

constexpr Nanos longest_hold = 500 * millisecond;
constexpr size_t max_waiting_bytes = 4 * request_bytes;

// What tells this run of the daemon from others, at a receiver that many of them share.
struct DaemonRun {
  UtcTime started = utc_now();
  Guid instance;

  DaemonRun() {
    std::random_device random;
    for (uint8_t& byte : instance.bytes) byte = static_cast<uint8_t>(random());
  }
};

}  // namespace

void Logs::add(const Parcel& parcel) {
  std::shared_ptr<Recording>& recording = recordings_[parcel.origin];
  if (!recording) recording = std::make_shared<Recording>(Recording{LogEncoder(*parcel.origin), {}});
  recording_ = recording;
  parcel_ = parcel;
  rows_.emplace(parcel_.batch->block);
  rows_left_ = parcel_.batch->block.events;
  recording_->untold.add(parcel.earlier_gaps);
  recording_->untold.add(parcel.batch->gaps);
}

void Logs::fill() {
  if (!rows_ || size_ >= request_bytes) return;
  for (const nettrace::Gap& gap : recording_->untold.take()) {
    append(encode(gap).at(parcel_.batch->start()));
    parts_[parcel_.origin].gaps.add(gap);
  }
  for (; size_ < request_bytes && rows_left_ > 0 && rows_->next(); --rows_left_) {
    if (rows_->row().type->kind == nettrace::Kind::sample) {
      ledger_.delivered(1, 0);  // this sink does not take CPU samples, which is no loss
    } else {
      append(rows_->row());
      ++parts_[parcel_.origin].events;
    }
  }
  if (size_ >= request_bytes && rows_left_ > 0) return;
  if (rows_left_ > 0) ledger_.dropped(rows_left_, nettrace::GapReason::undecodable);
  rows_.reset();
  rows_left_ = 0;
  parcel_ = {};
  recording_.reset();
}

void Logs::append(const nettrace::Event& event) {
  std::string& records = parts_[parcel_.origin].records;
  const size_t before = records.size();
  recording_->encoder.add(event, parcel_.batch->utc_offset, records);
  size_ += records.size() - before;
  if (due_ == never) due_ = monotonic_now() + longest_hold;
}

std::string Logs::request() const {
  std::string bytes;
  for (const auto& [origin, part] : parts_)
    bytes += resource_logs(process_resource(origin->process, resource_), part.records);
  return bytes;
}

void Logs::accepted(uint64_t rejected, uint64_t bytes) {
  uint64_t events = 0;
  for (const auto& [origin, part] : parts_) events += part.events;
  rejected = std::min(rejected, events);
  ledger_.delivered(events - rejected, bytes);
  ledger_.dropped(rejected);
  start_next_request();
}

void Logs::refused() {
  for (const auto& [origin, part] : parts_) {
    ledger_.dropped(part.events);
    const auto recording = recordings_.find(origin);
    if (recording == recordings_.end()) continue;
    recording->second->untold.add(part.gaps.list());
    recording->second->untold.add({nettrace::GapReason::sink_failed, part.events});
  }
  start_next_request();
}

void Logs::drop_all() {
  if (recording_) recording_->untold.add({nettrace::GapReason::sink_failed, rows_left_});
  ledger_.dropped(std::exchange(rows_left_, 0));
  rows_.reset();
  refused();
}

void Logs::start_next_request() {
  parts_.clear();
  size_ = 0;
  due_ = never;
  fill();
}

void Metrics::add(const Parcel& parcel) {
  origins_.insert(parcel.origin);
  registry_.observe(parcel.origin.get(), parcel.origin, *parcel.batch, !parcel.earlier_gaps.empty());
}

void Metrics::end(const nettrace::OriginPtr& origin) {
  const std::optional<metrics::Registry::Process> gone = registry_.end(origin.get());
  origins_.erase(origin);
  if (!gone) return;
  size_t bytes = 0;
  for (const Resource& resource : waiting_) bytes += resource.final ? resource.bytes.size() : 0;
  if (bytes < max_waiting_bytes) return queue(*gone, true);
  log::warning("sink {}: the last metrics of {} (pid {}) are dropped, as too many are waiting", sink_name_,
               origin->process.name, origin->process.pid);
}

void Metrics::collect() {
  std::erase_if(waiting_, [](const Resource& resource) { return !resource.final; });
  for (const auto& [instance, process] : registry_.processes()) queue(process, false);
  const std::shared_ptr<const DaemonStats> stats = store_->daemon_stats();
  if (!stats) return;
  static const DaemonRun run;
  std::vector<metrics::Series> series = daemon_series(*stats);
  for (metrics::Series& each : series) each.started = run.started;
  config::StringMap labels = stats->labels;
  labels.insert(resource_.begin(), resource_.end());
  waiting_.push_back({resource_metrics(daemon_resource(labels, run.instance.text()), series, utc_now())});
}

void Metrics::queue(const metrics::Registry::Process& process, bool final) {
  std::vector<metrics::Series> series;
  process.for_each([&](const metrics::Series& each) {
    // Two sinks may send to one receiver, where one's zero would hide the other's count.
    if (each.value != 0 || !each.metric->name.starts_with("eventpiped.metrics.")) series.push_back(each);
  });
  if (series.empty()) return;
  waiting_.push_back(
      {resource_metrics(process_resource(process.origin->process, resource_), series, utc_now()), final});
}

std::string Metrics::request() {
  std::string bytes;
  for (in_request_ = 0; in_request_ < waiting_.size() && bytes.size() < request_bytes; ++in_request_)
    bytes += waiting_[in_request_].bytes;
  return bytes;
}

void Metrics::settled() {
  waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<ptrdiff_t>(std::exchange(in_request_, 0)));
}

}  // namespace ep::sinks::otlp
