#include "analysis/traces/coverage.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <tuple>

#include "base/file.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

using nettrace::Ending;
using nettrace::Kind;

bool same_policy(const TraceFile& a, const TraceFile& b) {
  return a.is_ours && b.is_ours && a.process.policy == b.process.policy;
}

// A thread writes an event to one session after another, and may walk its stack in between.
Nanos skew_between(const TraceFile& a, const TraceFile& b) {
  return same_policy(a, b) ? 0 : 2 * millisecond;
}

// Of two overlapping files, the one with the greater merit is counted. A file with CPU samples ranks lower,
// because the samples may be its only events that have stacks.
auto merit(const TraceFile& file) {
  return std::tuple(file.has_stacks, !file.holds(Kind::sample), file.is_ours, !file.dump_reason);
}

bool ended(const TraceFile& file, Ending ending) {
  return file.ending == ending_name(ending);
}

// The 7 of "gc-20260301T143000Z-7.nettrace", or 0.
uint64_t number_in_series(const TraceFile& file) {
  const std::string_view name = file_name(file.path);
  uint64_t number = 0;
  if (const size_t dash = name.rfind('-'); dash != std::string_view::npos)
    std::from_chars(name.data() + dash + 1, name.data() + name.size(), number);
  return number;
}

// Whether `next` is the file that rotation began after `file`. In a flood its first events can be older than
// the last ones of `file`, although they are not duplicates.
bool is_continued_by(const TraceFile& file, const TraceFile& next) {
  if (!ended(file, Ending::continued) || !same_policy(file, next)) return false;
  // Files of two sinks that share a folder can have consecutive numbers too, but those overlap for longer.
  const Nanos overlap = file.busy_span().second - next.busy_span().first;
  const Nanos both = next.busy_span().second - file.busy_span().first;
  return overlap < std::min(both / 2, 2 * second) &&
         parent_directory(file.path) == parent_directory(next.path) &&
         number_in_series(file) + 1 == number_in_series(next);
}

bool are_rivals(const TraceFile& a, const TraceFile& b) {
  const Nanos skew = skew_between(a, b);
  const Stretch in_a = a.busy_span();
  const Stretch in_b = b.busy_span();
  if (in_a.first > in_b.second + skew || in_b.first > in_a.second + skew) return false;
  // Files that only touch do not overlap: rotation can put two events with the same time in different files.
  if (skew == 0 && in_a != in_b && (in_a.first == in_b.second || in_b.first == in_a.second)) return false;
  if (is_continued_by(a, b)) return false;
  // The reader has already dropped what a dump repeats of its own policy.
  return !same_policy(a, b) || (!a.dump_reason && !b.dump_reason);
}

bool differ_in_sample_clock(const TraceFile& a, const TraceFile& b) {
  return a.sample_clock && b.sample_clock && a.sample_clock != b.sample_clock;
}

// `end` is the latest time in any of the process's files.
Timestamp recorded_until(const TraceFile& file, Timestamp end) {
  if (ended(file, Ending::process_exited) || ended(file, Ending::process_vanished)) return end;
  // An open file that has gone quiet is still recording, but its next event may be on its way.
  constexpr Nanos time_to_disk = 2 * second;
  const bool is_open = !file.has_end_tag && file.path.ends_with(".partial");
  return std::min(is_open ? std::max(file.last, end - time_to_disk) : file.last, end);
}

bool holds_type(const TraceFile& file, std::string_view provider, uint32_t id) {
  return std::ranges::any_of(
      file.types, [&](const EventCount& held) { return held.id == id && held.provider == provider; });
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

// The time that at least one of them covers.
Nanos joint_length(std::vector<Stretch> stretches, Timestamp from) {
  std::ranges::sort(stretches);
  Nanos total = 0;
  for (const auto& [first, last] : stretches) {
    total += std::max<Nanos>(last - std::max(first, from), 0);
    from = std::max(from, last);
  }
  return total;
}

}  // namespace

Coverage::Coverage(const TracedProcess& process, Timestamp start, Timestamp end)
    : files_(process.files), start_(start), places_(process.files.size()) {
  const std::vector<size_t> contents = number_contents(files_);
  std::vector<decltype(merit(files_.front()))> merits;
  merits.reserve(files_.size());
  for (const TraceFile& file : files_) merits.push_back(merit(file));

  for (size_t at = files_.size(); at-- > 0;) {
    const TraceFile& file = files_[at];
    Place& place = places_[at];
    place.recording = at;
    place.contents = contents[at];
    place.recording_end = recorded_until(file, end);

    bool seeks_next = ended(file, Ending::continued) && !file.dump_reason;
    for (const TraceFile& later : files_.subspan(at + 1)) {
      const bool overlaps = are_rivals(file, later);
      if (overlaps) {
        const bool wins = merits[at] >= merits[index(later)];
        add_rival(wins ? later : file, wins ? file : later);
        if (differ_in_sample_clock(file, later)) {
          const bool is_cpu = file.sample_clock == SampleClock::cpu;
          const TraceFile& cpu = is_cpu ? file : later;
          add_stretch(places_[is_cpu ? index(later) : at].cpu_sampled, {cpu.first, cpu.last});
        }
      }
      if (seeks_next && same_policy(file, later) && !later.dump_reason &&
          (!overlaps || later.last > file.last)) {
        place.recording = place_of(later).recording;
        place.recording_end = place_of(later).recording_end;
        seeks_next = false;
      } else if (!seeks_next && later.first > file.last + second) {
        break;
      }
    }
  }
}

// A rival is not listed if the previously listed one covers the same types of event and the same time.
// Otherwise thousands of overlapping files would each list all the others.
void Coverage::add_rival(const TraceFile& file, const TraceFile& rival) {
  std::vector<const TraceFile*>& rivals = places_[index(file)].rivals;
  if (!rivals.empty()) {
    const TraceFile& known = *rivals.back();
    const auto spans = [&](const Stretch& outer, const Stretch& inner) {
      return outer.first <= std::max(inner.first, file.first) &&
             outer.second >= std::min(inner.second, file.last);
    };
    if (place_of(known).contents == place_of(rival).contents && known.busy.size() == 1 &&
        spans(known.busy.front(), rival.busy_span()) &&
        spans({known.first, known.last}, {rival.first, rival.last}) &&
        same_policy(file, known) == same_policy(file, rival))
      return;
  }
  rivals.push_back(&rival);
}

bool Coverage::is_taken(const TraceFile& file, const nettrace::Event& event) {
  const nettrace::EventType& type = *event.type;
  Place& place = places_[index(file)];
  const auto [entry, is_new] = place.taken.try_emplace(type.key);
  if (is_new) {
    for (const TraceFile* rival : place.rivals) {
      if (type.kind == Kind::own_gap && !same_policy(file, *rival)) continue;
      if (type.kind == Kind::sample && differ_in_sample_clock(file, *rival)) continue;
      if (!holds_type(*rival, type.provider, type.id)) continue;
      if (type.kind == Kind::own_gap) {
        add_stretch(entry->second, {rival->first, rival->last});
        continue;
      }
      const Nanos skew = skew_between(file, *rival);
      for (const auto& [first, last] : rival->busy) add_stretch(entry->second, {first - skew, last + skew});
    }
  }
  return is_within(event.time, entry->second);
}

bool Coverage::has_repeats() const {
  return std::ranges::any_of(files_, [&](const TraceFile& file) {
    return std::ranges::any_of(file.types, [&](const EventCount& type) {
      const auto has_it = [&](const TraceFile* rival) { return holds_type(*rival, type.provider, type.id); };
      return !is_bookkeeping(type.kind) && std::ranges::any_of(place_of(file).rivals, has_it);
    });
  });
}

bool Coverage::has_cpu_samples_beside(const TraceFile& file, Timestamp time) const {
  return is_within(time, place_of(file).cpu_sampled);
}

std::vector<bool> Coverage::recordings_with(std::initializer_list<Kind> kinds) const {
  std::vector<bool> wanted(files_.size(), kinds.size() == 0);
  for (const TraceFile& file : files_) {
    if (std::ranges::any_of(kinds, [&](Kind kind) { return file.holds(kind); }))
      wanted[place_of(file).recording] = true;
  }
  return wanted;
}

Nanos Coverage::observed(std::initializer_list<Kind> kinds) const {
  const std::vector<bool> wanted = recordings_with(kinds);
  std::vector<Stretch> on;
  for (const TraceFile& file : files_) {
    if (wanted[place_of(file).recording]) on.emplace_back(file.first, recording_end(file));
  }
  return joint_length(std::move(on), start_);
}

Nanos Coverage::collected(std::initializer_list<Kind> kinds) const {
  struct Recording {
    Stretch span;
    std::vector<Stretch> off;
  };
  const std::vector<bool> wanted = recordings_with(kinds);
  std::map<size_t, Recording> recordings;
  for (const TraceFile& file : files_) {
    const size_t number = place_of(file).recording;
    if (!wanted[number]) continue;
    auto& off =
        recordings.try_emplace(number, Recording{{file.first, recording_end(file)}, {}}).first->second.off;
    off.insert(off.end(), file.off.begin(), file.off.end());
  }
  std::vector<Stretch> on;
  for (auto& [number, recording] : recordings) {
    auto [from, until] = recording.span;
    std::ranges::sort(recording.off);
    for (const auto& [first, last] : recording.off) {
      if (first > from) on.emplace_back(from, std::min(first, until));
      from = std::max(from, last);
    }
    if (from < until) on.emplace_back(from, until);
  }
  return joint_length(std::move(on), start_);
}

}  // namespace ep::analysis
