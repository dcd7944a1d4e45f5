#pragma once

#include <unordered_map>

#include "analysis/traces/trace_files.hpp"

namespace ep::analysis {

// Chooses the one file from which each type of event is counted at each moment. Two recordings of one process
// stamp the same event with slightly different times, so repeats cannot be found by comparing events.
class Coverage {
 public:
  // `process` must outlive it. Times outside `start` and `end` are not observed.
  explicit Coverage(const TracedProcess& process, Timestamp start = 0, Timestamp end = never);

  // False when a better file, such as one with stacks, has this type of event at this time.
  bool counts(const TraceFile& file, const nettrace::Event& event) {
    return counts_everything_in(file) || !is_taken(file, event);
  }

  bool counts_everything_in(const TraceFile& file) const { return place_of(file).rivals.empty(); }

  // Whether any event is likely to be in two of the files.
  bool has_repeats() const;

  // For a file of wall-time samples: whether another file has CPU-time samples at `time`. Those are
  // preferred.
  bool has_cpu_samples_beside(const TraceFile& file, Timestamp time) const;

  // Until when the file's recording went on, in that file or the ones that continue it.
  Timestamp recording_end(const TraceFile& file) const { return place_of(file).recording_end; }

  // How long any recording was on, or any that has events of one of these kinds.
  Nanos observed(std::initializer_list<nettrace::Kind> kinds = {}) const;
  // The same, less the time in which gaps say that all those recordings collected nothing.
  Nanos collected(std::initializer_list<nettrace::Kind> kinds) const;

 private:
  struct Place {
    size_t recording = 0;  // the index of its last file
    Timestamp recording_end = 0;
    size_t contents = 0;                   // equal for files that hold the same types of event
    std::vector<const TraceFile*> rivals;  // better files that overlap it
    std::unordered_map<uint64_t, std::vector<Stretch>> taken;  // by type: when a rival's events count instead
    std::vector<Stretch> cpu_sampled;                          // by other files, where this one has wall time
  };

  const Place& place_of(const TraceFile& file) const { return places_[index(file)]; }
  size_t index(const TraceFile& file) const { return static_cast<size_t>(&file - files_.data()); }
  void add_rival(const TraceFile& file, const TraceFile& rival);
  std::vector<bool> recordings_with(std::initializer_list<nettrace::Kind> kinds) const;
  bool is_taken(const TraceFile& file, const nettrace::Event& event);

  std::span<const TraceFile> files_;
  Timestamp start_;
  std::vector<Place> places_;
};

}  // namespace ep::analysis
