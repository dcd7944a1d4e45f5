#pragma once

#include <unordered_map>

#include "analysis/traces/trace_files.hpp"

namespace ep::analysis {

// Chooses the one file from which each type of event is counted at each moment. Two recordings of one process
// stamp the same event with slightly different times, so repeats cannot be found by comparing events.
class Duplicates {
 public:
  // `process` must outlive it.
  explicit Duplicates(const TracedProcess& process);

  // False when a preferred file, such as one with stacks, has this type of event at this time.
  bool counts(const TraceFile& file, const nettrace::Event& event) {
    return counts_everything_in(file) || !is_counted_elsewhere(file, event);
  }

  bool counts_everything_in(const TraceFile& file) const { return overlaps_of(file).preferred.empty(); }

  // Whether any event is likely to be in two of the files.
  bool has_repeats() const;

  // For a file of wall-time samples: whether another file has CPU-time samples at `time`. Those are
  // preferred.
  bool has_cpu_samples_beside(const TraceFile& file, Timestamp time) const;

 private:
  // What other files hold of one file's time.
  struct Overlaps {
    size_t contents = 0;                      // equal for files that hold the same types of event
    std::vector<const TraceFile*> preferred;  // files that overlap it, and are counted instead
    std::unordered_map<uint64_t, std::vector<Stretch>> counted_elsewhere;  // by type of event
    std::vector<Stretch> cpu_sampled;  // by other files, where this one has wall time
  };

  const Overlaps& overlaps_of(const TraceFile& file) const { return overlaps_[index(file)]; }
  size_t index(const TraceFile& file) const { return static_cast<size_t>(&file - files_.data()); }
  void add_preferred(const TraceFile& file, const TraceFile& other);
  bool is_counted_elsewhere(const TraceFile& file, const nettrace::Event& event);

  std::span<const TraceFile> files_;
  std::vector<Overlaps> overlaps_;
};

}  // namespace ep::analysis
