#include "analysis/traces/coverage.hpp"

#include <algorithm>
#include <charconv>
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

// Where a file has CPU samples, its stacks may be theirs alone.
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

// In a flood a file's first events can be older than the last ones of the file before, and are no repeats.
bool is_continued_by(const TraceFile& file, const TraceFile& next) {
  if (!ended(file, Ending::continued) || !same_policy(file, next)) return false;
  // Two sinks that share a folder can have neighbouring numbers too, and repeat each other for longer.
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
  // Rotation can part two events of the same time.
  if (skew == 0 && in_a != in_b && (in_a.first == in_b.second || in_b.first == in_a.second)) return false;
  if (is_continued_by(a, b)) return false;
  // The reader has already dropped what a dump repeats of its own policy.
  return !same_policy(a, b) || (!a.dump_reason && !b.dump_reason);
}

bool differ_in_sample_clock(const TraceFile& a, const TraceFile& b) {
  return a.sample_clock && b.sample_clock && a.sample_clock != b.sample_clock;
}

// `end` is that of all the process's files.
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

}  // namespace

Coverage::Coverage(const TracedProcess& process, Timestamp start, Timestamp end)
    : files_(process.files), start_(start), places_(process.files.size()) {
  for (size_t at = files_.size(); at-- > 0;) {
    const TraceFile& file = files_[at];
    Place& place = places_[at];
    place.recording = at;
    place.recording_end = recorded_until(file, end);

    bool seeks_next = ended(file, Ending::continued) && !file.dump_reason;
    for (const TraceFile& later : files_.subspan(at + 1)) {
      const bool overlaps = are_rivals(file, later);
      if (overlaps) {
        const bool wins = merit(file) >= merit(later);
        places_[wins ? index(later) : at].rivals.push_back(wins ? &file : &later);
        if (differ_in_sample_clock(file, later)) {
          const bool is_cpu = file.sample_clock == SampleClock::cpu;
          const TraceFile& cpu = is_cpu ? file : later;
          places_[is_cpu ? index(later) : at].cpu_sampled.emplace_back(cpu.first, cpu.last);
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
        entry->second.emplace_back(rival->first, rival->last);
        continue;
      }
      const Nanos skew = skew_between(file, *rival);
      for (const auto& [first, last] : rival->busy) entry->second.emplace_back(first - skew, last + skew);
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

Nanos Coverage::observed(std::initializer_list<Kind> kinds) const {
  std::vector<bool> wanted(files_.size(), kinds.size() == 0);
  for (const TraceFile& file : files_) {
    if (std::ranges::any_of(kinds, [&](Kind kind) { return file.holds(kind); }))
      wanted[place_of(file).recording] = true;
  }
  Nanos total = 0;
  Timestamp counted_until = start_;
  for (const TraceFile& file : files_) {
    if (!wanted[place_of(file).recording]) continue;
    total += std::max<Nanos>(recording_end(file) - std::max(file.first, counted_until), 0);
    counted_until = std::max(counted_until, recording_end(file));
  }
  return total;
}

}  // namespace ep::analysis
