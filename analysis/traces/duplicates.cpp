#include "analysis/traces/duplicates.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "analysis/events/windows.hpp"
#include "analysis/traces/file_overlap.hpp"

namespace ep::analysis {
namespace {

using nettrace::Kind;

bool holds_type(const TraceFile& file, std::string_view provider, uint32_t id) {
  return std::ranges::any_of(
      file.types, [&](const EventCount& held) { return held.id == id && held.provider == provider; });
}

// Of two overlapping files, the one with the greater preference is counted. A file with CPU samples ranks
// lower, because the samples may be its only events that have stacks.
auto preference(const TraceFile& file) {
  const bool is_whole = !holds_type(file, nettrace::own_provider, window_event_id);
  return std::tuple(file.has_stacks, !file.holds(Kind::sample), is_whole, file.is_ours, !file.dump_reason);
}

bool differ_in_sample_clock(const TraceFile& a, const TraceFile& b) {
  return a.sample_clock && b.sample_clock && a.sample_clock != b.sample_clock;
}

// A number for each file, the same for those with the same types of event and kind of samples.
std::vector<size_t> number_contents(std::span<const TraceFile> files) {
  std::map<std::string, size_t> numbers;
  std::vector<size_t> contents;
  contents.reserve(files.size());
  for (const TraceFile& file : files) {
    std::string types = file.sample_clock == SampleClock::cpu ? "cpu" : "wall";
    for (const EventCount& type : file.types) types += fmt::format("\n{} {}", type.id, type.provider);
    contents.push_back(numbers.try_emplace(std::move(types), numbers.size()).first->second);
  }
  return contents;
}

}  // namespace

Duplicates::Duplicates(const TracedProcess& process)
    : files_(process.files), overlaps_(process.files.size()) {
  const std::vector<size_t> contents = number_contents(files_);
  std::vector<decltype(preference(files_.front()))> preferences;
  preferences.reserve(files_.size());
  for (const TraceFile& file : files_) preferences.push_back(preference(file));

  for (size_t at = files_.size(); at-- > 0;) {
    const TraceFile& file = files_[at];
    overlaps_[at].contents = contents[at];
    for (const TraceFile& later : files_.subspan(at + 1)) {
      if (later.first > file.last + second) break;
      if (!may_share_events(file, later)) continue;
      const bool wins = preferences[at] >= preferences[index(later)];
      add_preferred(wins ? later : file, wins ? file : later);
      if (differ_in_sample_clock(file, later)) {
        const bool is_cpu = file.sample_clock == SampleClock::cpu;
        const TraceFile& cpu = is_cpu ? file : later;
        add_stretch(overlaps_[is_cpu ? index(later) : at].cpu_sampled, {cpu.first, cpu.last});
      }
    }
  }
}

// `other` is not listed if the previously listed one covers the same types of event and the same time.
// Otherwise thousands of overlapping files would each list all the others.
void Duplicates::add_preferred(const TraceFile& file, const TraceFile& other) {
  std::vector<const TraceFile*>& preferred = overlaps_[index(file)].preferred;
  if (!preferred.empty()) {
    const TraceFile& known = *preferred.back();
    const auto spans = [&](const Stretch& outer, const Stretch& inner) {
      return outer.first <= std::max(inner.first, file.first) &&
             outer.second >= std::min(inner.second, file.last);
    };
    if (overlaps_of(known).contents == overlaps_of(other).contents && known.busy.size() == 1 &&
        spans(known.busy.front(), other.busy_span()) &&
        spans({known.first, known.last}, {other.first, other.last}) &&
        same_policy(file, known) == same_policy(file, other))
      return;
  }
  preferred.push_back(&other);
}

bool Duplicates::is_counted_elsewhere(const TraceFile& file, const nettrace::Event& event) {
  const nettrace::EventType& type = *event.type;
  Overlaps& overlaps = overlaps_[index(file)];
  const auto [entry, is_new] = overlaps.counted_elsewhere.try_emplace(type.key);
  if (is_new) {
    for (const TraceFile* other : overlaps.preferred) {
      if ((type.kind == Kind::own_gap || is_window(type)) && !same_policy(file, *other)) continue;
      if (type.kind == Kind::sample && differ_in_sample_clock(file, *other)) continue;
      if (!holds_type(*other, type.provider, type.id)) continue;
      if (type.kind == Kind::own_gap) {
        add_stretch(entry->second, {other->first, other->last});
        continue;
      }
      const Nanos skew = skew_between(file, *other);
      for (const auto& [first, last] : other->busy) add_stretch(entry->second, {first - skew, last + skew});
    }
  }
  return is_within(event.time, entry->second);
}

bool Duplicates::has_repeats() const {
  return std::ranges::any_of(files_, [&](const TraceFile& file) {
    return std::ranges::any_of(file.types, [&](const EventCount& type) {
      const auto has_it = [&](const TraceFile* other) { return holds_type(*other, type.provider, type.id); };
      return !is_bookkeeping(type.kind) && std::ranges::any_of(overlaps_of(file).preferred, has_it);
    });
  });
}

bool Duplicates::has_cpu_samples_beside(const TraceFile& file, Timestamp time) const {
  return is_within(time, overlaps_of(file).cpu_sampled);
}

}  // namespace ep::analysis
