#include "sinks/segments.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/units.hpp"
#include "base/wall_clock.hpp"

namespace ep::sinks {
namespace {

using nettrace::Ending;

constexpr size_t max_listed_files = 1000;
constexpr Nanos pause_after_disk_failure = 250 * millisecond;
// A file that is due to close stays open this long for names that the map is still fetching.
constexpr Nanos wait_for_names = 3 * second;
constexpr size_t max_waiting_for_names = 32;

}  // namespace

Segments::Segments(Settings settings, Ledger& ledger)
    : settings_(std::move(settings)), ledger_(ledger), store_(settings_.store, ledger) {
  // With a larger size, retention would delete every finished file to make room for the open one.
  settings_.rotate.size = std::min(settings_.rotate.size, settings_.store.retain.size / 2);
}

void Segments::Series::remember(std::string path) {
  paths.push_back(std::move(path));
  if (paths.size() > max_listed_files) paths.pop_front();
}

void Segments::write(const Parcel& parcel) {
  Series& series = series_[parcel.origin.get()];
  series.origin = parcel.origin;
  series.latest = std::max(parcel.batch->start(), parcel.batch->block.last);
  series.utc_offset = parcel.batch->utc_offset;
  const Timestamp now = series.written_at = monotonic_now();
  // A full file closes only when more events come, so that a recording's last file says how it ended.
  if (!parcel.is_blank() && series.has_current() && series.segments.back().format != config::Format::core) {
    const Segment& current = series.segments.back();
    // A file's name, and the times that other tools show for it, come from the clock at its start.
    const bool clock_stepped = is_clock_step(current.utc_offset, series.utc_offset);
    if (current.bytes() >= settings_.rotate.size || clock_stepped) retire(series, now);
  }
  if (now < series.paused_until) {
    ledger_.dropped(parcel.batch->block.events);
    return series.gaps.add_lost(parcel);
  }
  add(series, parcel);
}

void Segments::add(Series& series, const Parcel& parcel) {
  const nettrace::Batch& batch = *parcel.batch;
  if (!series.has_current()) {
    const config::Format format = format_for(parcel, settings_.format);
    // A core is one file, however long it takes.
    const Nanos age = format == config::Format::core ? 24 * hour : settings_.rotate.age;
    series.segments.push_back({.format = format,
                               .encoder = make_encoder(format, series.origin),
                               .start = batch.start() + batch.utc_offset,
                               .utc_offset = batch.utc_offset,
                               .close_at = monotonic_now() + age});
  }
  const auto segment = std::prev(series.segments.end());
  const Parcel with_gaps = series.gaps.move_into(parcel);
  segment->encoder->add(with_gaps, buffer_);
  segment->unwritten_events += batch.block.events;
  next_due_ =
      std::min({next_due_, segment->close_at, segment->encoder->awaits_names() ? segment->names_at : never});
  if (flush(series, segment)) return;
  series.gaps.add(with_gaps.earlier_gaps);
  series.gaps.add(batch.gaps);
}

// On failure the segment is gone.
bool Segments::flush(Series& series, SegmentList::iterator segment) {
  if (buffer_.empty()) return true;
  Status status;
  if (!segment->file) {
    auto created = store_.create(series.origin->process, segment->format, segment->start, series.number);
    if (created) segment->file = std::move(*created);
    if (!created) status = created.error();
  }
  std::optional<OpenFile>& file = segment->file;
  const uint64_t events = std::exchange(segment->unwritten_events, 0);
  if (file) status = store_.append(*file, buffer_, events);
  const size_t bytes = buffer_.size();
  buffer_.clear();
  if (status) {
    settings_.on_written(events, bytes);
    if (std::exchange(failing_, false)) ledger_.recovered();
    return true;
  }
  failing_ = true;
  ledger_.problem(status.error().message);
  series.paused_until = monotonic_now() + pause_after_disk_failure;
  abandon(series, segment, events);
  return false;
}

void Segments::abandon(Series& series, SegmentList::iterator segment, uint64_t lost_events) {
  ledger_.dropped(lost_events);
  series.gaps.add({nettrace::GapReason::sink_failed, lost_events, 0});
  std::optional<OpenFile> file = std::move(segment->file);
  series.segments.erase(segment);
  if (!file) return;
  if (auto path = store_.abandon(std::move(*file))) series.remember(std::move(*path));
}

void Segments::abandon_all() {
  buffer_.clear();
  // Only a profile holds the events of earlier parcels in memory.
  const bool holds_events = settings_.format == config::Format::pprof;
  for (auto& [origin, series] : series_) {
    while (!series.segments.empty())
      abandon(series, series.segments.begin(), holds_events ? series.segments.front().unwritten_events : 0);
  }
  store_.forget_open_files();
}

void Segments::retire(Series& series, Timestamp now) {
  Segment& segment = series.segments.back();
  if (!segment.encoder->awaits_names())
    return close(series, std::prev(series.segments.end()), Ending::continued);
  segment.retired = true;
  segment.close_at = now + wait_for_names;
  if (series.segments.size() > max_waiting_for_names)
    close(series, series.segments.begin(), Ending::continued);
}

void Segments::close(Series& series, SegmentList::iterator segment, Ending ending) {
  if (segment->encoder->is_unusable()) {
    failing_ = true;
    ledger_.problem(
        fmt::format("a core was deleted, because it was cut short or exceeds the sink's limit of {}",
                    format_size(settings_.store.retain.size)));
    return abandon(series, segment, segment->unwritten_events);
  }
  segment->encoder->finish(ending, buffer_);
  if (!flush(series, segment)) return;
  // A profile without samples is not written, and its events are no loss.
  ledger_.delivered(segment->unwritten_events, 0);
  if (std::optional<OpenFile>& file = segment->file) {
    if (auto path = store_.close(std::move(*file))) {
      series.remember(std::move(*path));
    } else {
      failing_ = true;
      ledger_.problem(path.error().message);
    }
  }
  series.segments.erase(segment);
}

std::vector<std::string> Segments::end(const nettrace::OriginPtr& origin, Ending ending) {
  auto entry = series_.extract(origin.get());
  if (entry.empty()) return {};
  Series& series = entry.mapped();
  // A loss or a crash since the last file closed gets a small file that tells of it.
  const bool untold_crash = !series.has_current() && nettrace::is_cut_short(ending);
  if (untold_crash || !series.gaps.empty())
    add(series, {origin, empty_batch(series.latest, series.utc_offset), {}});
  while (!series.segments.empty()) {
    close(series, series.segments.begin(), series.segments.size() == 1 ? ending : Ending::continued);
  }
  store_.tick(monotonic_now());
  std::vector<std::string> paths(series.paths.begin(), series.paths.end());
  std::erase_if(paths, [](const std::string& path) { return access(path.c_str(), F_OK) != 0; });
  return paths;
}

void Segments::end_all() {
  while (!series_.empty()) end(nettrace::OriginPtr(series_.begin()->second.origin), Ending::stopped);
}

Timestamp Segments::tick(Series& series, Timestamp now) {
  const auto is_due = [&] { return series.has_current() && now >= series.segments.back().close_at; };
  // A file without recent events gets an empty batch, so that its End event shows that the recording was
  // still on.
  if (const Timestamp sure = now - longest_transit; is_due() && series.written_at < sure)
    add(series, {series.origin, empty_batch(sure, series.utc_offset), {}});
  if (is_due()) retire(series, now);
  Timestamp due = never;
  for (auto next = series.segments.begin(); next != series.segments.end();) {
    const auto segment = next++;
    if (segment->encoder->awaits_names() && now >= segment->names_at) {
      segment->names_at = next_shared_wake(now);
      segment->encoder->add_late_names(buffer_);
      if (!flush(series, segment)) continue;
    }
    const bool awaits_names = segment->encoder->awaits_names();
    if (segment->retired && (!awaits_names || now >= segment->close_at)) {
      close(series, segment, Ending::continued);
    } else {
      due = std::min({due, segment->close_at, awaits_names ? segment->names_at : never});
    }
  }
  return due;
}

void Segments::close_largest() {
  Series* owner = nullptr;
  SegmentList::iterator largest;
  for (auto& [origin, series] : series_) {
    for (auto segment = series.segments.begin(); segment != series.segments.end(); ++segment) {
      if (owner != nullptr && segment->bytes() <= largest->bytes()) continue;
      owner = &series;
      largest = segment;
    }
  }
  if (owner != nullptr) close(*owner, largest, Ending::continued);
}

Timestamp Segments::tick(Timestamp now) {
  if (now >= next_due_) {
    next_due_ = never;
    for (auto& [origin, series] : series_) next_due_ = std::min(next_due_, tick(series, now));
  }
  while (store_.overfull()) close_largest();
  return std::min(next_due_, store_.tick(now));
}

}  // namespace ep::sinks
