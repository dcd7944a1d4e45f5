#pragma once

#include <map>

#include "analysis/aggregates/lock_owners.hpp"
#include "analysis/aggregates/recent_work.hpp"
#include "analysis/aggregates/threads.hpp"
#include "analysis/aggregates/timeline.hpp"
#include "analysis/events/compilations.hpp"
#include "analysis/events/windows.hpp"
#include "analysis/traces/coverage.hpp"
#include "analysis/traces/duplicates.hpp"
#include "analysis/traces/process_reader.hpp"

namespace ep::report {

using FileCompilations = analysis::CompilationTracker<const analysis::TraceFile*>;

// What the collectors of one process share.
struct Workspace {
  Aggregates& result;
  const analysis::TracedProcess& process;
  analysis::ProcessReader& reader;
  const analysis::Coverage& coverage;
  analysis::LineTable& lines;
  analysis::Duplicates duplicates{process};
  Names names;
  CallTree tree{names, result.own_code, lines};
  Threads threads{result.start, result.end};
  TimelineBuilder timeline;
  LockOwners lock_owners;
  RecentWork recent_work;
  FileCompilations compilations;  // under way
  StackTimes recorded_waits;      // by their events
  StackTimes sampled_waits;       // by wall-time samples
  analysis::Weight weight;        // of the event that the reader has just given
  Timestamp own_pause_at = 0;     // just after the latest pause for a heap snapshot or a core

  Series new_series() const { return {result.start, result.end}; }
  Track new_track() const { return {result.start, result.end}; }
  // The stack of the event that the reader has just given.
  StackId stack_of(const nettrace::Event& event) { return stack_of(event, threads[event.thread]); }
  StackId stack_of(const nettrace::Event& event, Thread& thread);
  // Adds to its thread's time and to the timeline.
  void add_span(TimeCategory category, const Interval& interval, std::string_view label, uint64_t times = 1);
  // False once the recording in which something began is over, as its end will then not be seen.
  bool is_recorded_at(const analysis::TraceFile* began_in, Timestamp time) const {
    return began_in != nullptr && time <= coverage.recording_end(*began_in);
  }
  // Whether a file is of the same policy as the event that the reader has just given.
  bool is_of_current_policy(const analysis::TraceFile* file) const {
    return file->process.policy == reader.file().process.policy;
  }
  // What to divide by for a rate of events of this kind.
  Nanos time_covered(nettrace::Kind kind) const;
  std::vector<Tally> tallies(const std::map<NameId, int64_t>& amounts) const;
};

}  // namespace ep::report
