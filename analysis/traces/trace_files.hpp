// Finds stored traces and says what each holds. process_reader.hpp then gives their events.
#pragma once

#include <algorithm>

#include "analysis/traces/progress.hpp"
#include "analysis/traces/trace_list.hpp"
#include "nettrace/clock_step.hpp"
#include "nettrace/own_events.hpp"
#include "nettrace/stream_reader.hpp"

namespace ep::analysis {

struct EventCount {
  std::string provider;
  uint32_t id = 0;
  std::string name;
  nettrace::Kind kind = nettrace::Kind::other;
  uint64_t count = 0;
};

// Adds to the entry of the same provider, id and name. Keeps `counts` sorted by those.
void add_count(std::vector<EventCount>& counts, const EventCount& more);

bool gives_a_name(nettrace::Kind kind);

// Whether samples are of running threads alone, or of waiting ones too.
enum class SampleClock : uint8_t { cpu, wall };
SampleClock clock_of(const nettrace::Sample& sample);

using Stretch = std::pair<Timestamp, Timestamp>;  // both ends are included

inline bool is_within(Timestamp time, std::span<const Stretch> stretches) {
  return std::ranges::any_of(
      stretches, [&](const Stretch& stretch) { return time >= stretch.first && time <= stretch.second; });
}

// Adds to stretches that come roughly in order, and joins it to the last one where they overlap.
inline void add_stretch(std::vector<Stretch>& stretches, const Stretch& more) {
  if (stretches.empty() || more.first > stretches.back().second || more.second < stretches.back().first)
    return stretches.push_back(more);
  stretches.back() = {std::min(stretches.back().first, more.first),
                      std::max(stretches.back().second, more.second)};
}

struct TraceFile : TraceSource {
  nettrace::TraceHeader header;
  nettrace::ProcessIdentity process;  // other tools' files have no instance, policy or labels
  bool is_ours = false;
  std::optional<std::string> dump_reason;

  Timestamp first = 0;  // the header's time, or that of an earlier event
  Timestamp last = 0;
  std::vector<Stretch> busy;  // from the app's first event to its last, less the long silences of gaps
  uint64_t events = 0;        // all, with names and the other bookkeeping
  std::vector<EventCount> types;
  bool has_stacks = false;
  std::optional<SampleClock> sample_clock;  // of its first sample
  std::vector<uint64_t> name_blocks;        // the numbers of the event blocks that name methods or threads
  uint64_t lost = 0;
  std::vector<Stretch> off;                           // when, by its gaps, the recording collected nothing
  std::map<nettrace::GapReason, nettrace::Gap> gaps;  // summed

  std::string ending;  // the reason in our End event
  bool has_end_tag = false;
  uint64_t whole_bytes = 0;     // up to the end of the last whole block
  bool is_open = false;         // a daemon is still writing it
  bool truncated = false;       // damaged, marked CutShort, or closed without an end tag
  std::optional<Error> damage;  // with the path and the offset; what is before it can be read

  std::vector<nettrace::ClockStep> clock_steps;  // in time order

  // Add to an event's time for UTC. The first is as of the file's start.
  Nanos utc_offset() const { return header.utc_offset(); }
  Nanos utc_offset_at(Timestamp time) const {
    return nettrace::utc_offset_at(time, utc_offset(), clock_steps);
  }
  TimeRange span() const;
  // From the first of its moments that are in `range` to the last. If there is none, both are its start.
  Stretch stretch_in(const TimeRange& range) const;
  Stretch busy_span() const {
    return busy.empty() ? Stretch(first, last) : Stretch(busy.front().first, busy.back().second);
  }
  bool holds(nettrace::Kind kind) const;
};

struct TracedProcess {
  nettrace::ProcessIdentity identity;  // the policy is empty where its files are of several
  std::vector<TraceFile> files;        // by their first time
  std::vector<ListedTrace> shelved;    // its other files, each with its span; see SurveyOptions
  TimeRange span = no_time;
};

struct Traces {
  std::vector<TracedProcess> processes;  // by their first time; never empty
  std::vector<Error> errors;             // of damaged files, and of those left out as unreadable
  std::vector<std::string> paths;        // of every file, the unreadable ones too
  TimeRange span;
  uint64_t size = 0;
};

// One quick pass over a file. `events`, `types` and `gaps` are of `range` alone, and so is `lost` in our own
// files. Fails when not even the header can be read.
Result<TraceFile> survey_trace(const TraceSource& source, const TimeRange& range = {},
                               Progress* progress = nullptr);

// A report looks this far back for thread snapshots that tell of its range.
constexpr Nanos context_before_range = 2 * minute;

struct SurveyOptions {
  TimeSelection times;   // files that end long before it begins are not opened
  std::string instance;  // only the processes whose instance starts so
  uint32_t pid = 0;      // only this process
  // To bound memory, what was learnt of further files is dropped. The caller must then use unshelved().
  size_t max_held_files = SIZE_MAX;
  Progress* progress = nullptr;
};

// These fail when nothing can be read.
Result<Traces> survey_traces(TraceList list, const SurveyOptions& options = {});
Result<Traces> find_traces(const std::vector<std::string>& paths, const SurveyOptions& options = {});

// The process with all its files.
TracedProcess unshelved(TracedProcess process);

}  // namespace ep::analysis
