#include "analysis/traces/coverage.hpp"

#include <algorithm>
#include <map>

#include "analysis/traces/file_overlap.hpp"

namespace ep::analysis {
namespace {

using nettrace::Ending;
using nettrace::Kind;

// `end` is the latest time in any of the process's files.
Timestamp recorded_until(const TraceFile& file, Timestamp end) {
  if (ended(file, Ending::process_exited) || ended(file, Ending::process_vanished)) return end;
  // An open file that has gone quiet is still recording, but its next event may be on its way.
  constexpr Nanos time_to_disk = 2 * second;
  return std::min(file.is_open ? std::max(file.last, end - time_to_disk) : file.last, end);
}

// The file in which the recording of `file` goes on, or null.
const TraceFile* next_in_recording(const TraceFile& file, std::span<const TraceFile> later_files) {
  if (!ended(file, Ending::continued) || file.dump_reason) return nullptr;
  const auto next = std::ranges::find_if(later_files, [&](const TraceFile& later) {
    return same_policy(file, later) && !later.dump_reason &&
           (later.last > file.last || !may_share_events(file, later));
  });
  return next == later_files.end() ? nullptr : &*next;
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
    : files_(process.files), start_(start), recordings_(process.files.size()) {
  for (size_t at = files_.size(); at-- > 0;) {
    const TraceFile* next = next_in_recording(files_[at], files_.subspan(at + 1));
    recordings_[at] = next != nullptr ? recording_of(*next) : Recording{at, recorded_until(files_[at], end)};
  }
}

std::vector<bool> Coverage::recordings_with(std::initializer_list<Kind> kinds) const {
  std::vector<bool> wanted(files_.size(), kinds.size() == 0);
  for (const TraceFile& file : files_) {
    if (std::ranges::any_of(kinds, [&](Kind kind) { return file.holds(kind); }))
      wanted[recording_of(file).last_file] = true;
  }
  return wanted;
}

Nanos Coverage::observed(std::initializer_list<Kind> kinds) const {
  const std::vector<bool> wanted = recordings_with(kinds);
  std::vector<Stretch> on;
  for (const TraceFile& file : files_) {
    if (wanted[recording_of(file).last_file]) on.emplace_back(file.first, recording_end(file));
  }
  return joint_length(std::move(on), start_);
}

Nanos Coverage::collected(std::initializer_list<Kind> kinds) const {
  struct Times {
    Stretch span;
    std::vector<Stretch> off;
  };
  const std::vector<bool> wanted = recordings_with(kinds);
  std::map<size_t, Times> recordings;
  for (const TraceFile& file : files_) {
    const size_t number = recording_of(file).last_file;
    if (!wanted[number]) continue;
    auto& off =
        recordings.try_emplace(number, Times{{file.first, recording_end(file)}, {}}).first->second.off;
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
