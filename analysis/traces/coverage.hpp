#pragma once

#include "analysis/traces/trace_files.hpp"

namespace ep::analysis {

// Measures for how long a process was recorded.
class Coverage {
 public:
  // `process` must outlive it. Times outside `start` and `end` are not observed.
  Coverage(const TracedProcess& process, Timestamp start, Timestamp end);

  // Until when the file's recording went on, in that file or the ones that continue it.
  Timestamp recording_end(const TraceFile& file) const { return recording_of(file).end; }

  // How long any recording was on, or any that has events of one of these kinds.
  Nanos observed(std::initializer_list<nettrace::Kind> kinds = {}) const;
  // The same, less the time in which gaps say that all those recordings collected nothing.
  Nanos collected(std::initializer_list<nettrace::Kind> kinds) const;

 private:
  // The series of files that a file is part of.
  struct Recording {
    size_t last_file = 0;  // its index
    Timestamp end = 0;
  };

  const Recording& recording_of(const TraceFile& file) const {
    return recordings_[static_cast<size_t>(&file - files_.data())];
  }
  std::vector<bool> recordings_with(std::initializer_list<nettrace::Kind> kinds) const;

  std::span<const TraceFile> files_;
  Timestamp start_;
  std::vector<Recording> recordings_;  // one for each file
};

}  // namespace ep::analysis
