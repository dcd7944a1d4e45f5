// Where the one trace of `record` goes: a file, or a stream such as a pipe.
#pragma once

#include <memory>

#include "base/file.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

class TraceDestination {
 public:
  virtual ~TraceDestination() = default;

  // What is being written, for messages.
  virtual std::string name() const = 0;
  virtual Status write(Bytes bytes) = 0;
  // The last call. Returns where the trace is, or nothing if none of it could be kept.
  virtual std::vector<std::string> finish(bool is_cut_short) = 0;
};

// A regular file is replaced only at finish(). A device or a pipe is written to, never replaced.
Result<std::unique_ptr<TraceDestination>> open_destination(const std::string& path, Ledger& ledger);
std::unique_ptr<TraceDestination> stream_destination(FileDescriptor stream, std::string name,
                                                     const Ledger& ledger);

bool is_regular_file(int descriptor);

}  // namespace ep::sinks
