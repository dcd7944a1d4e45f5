// The flight recorder: a sink that keeps each recording's latest batches in memory until it is told to dump.
#pragma once

#include "base/file.hpp"
#include "config/config.hpp"
#include "sinks/sink.hpp"

namespace ep::sinks {

struct DumpRequest {
  std::string reason;
  std::string instance;  // empty: every process
  Timestamp time = monotonic_now();
};

struct DumpResult {
  std::vector<std::string> files;
  std::vector<std::string> errors;
};

// Writes a file for each recording, after what is queued now. A dump leaves a live recording's ring as it is,
// and frees that of one that has ended. `done` is always called: from the sink's thread, or at once if the
// sink is closing.
void dump_ring(Sink& sink, DumpRequest request, std::function<void(DumpResult)> done);

struct RingCopy {
  struct Trace {
    std::string path;  // what a dump's would be, below the sink's directory
    uint64_t offset = 0;
    uint64_t size = 0;
  };
  std::vector<Trace> traces;
  std::string problem;  // why some are missing
};

// Appends a trace of each recording to `file`, a regular file, and changes no ring. `done` is called as
// above.
void copy_ring(Sink& sink, std::shared_ptr<FileDescriptor> file, std::function<void(RingCopy)> done);

// Lifts the limit on ended recordings, for when all are about to end. Other types of sink ignore it.
void keep_ended_rings(Sink& sink);

// What a ring holds of one recording.
struct RingSpan {
  std::string policy;
  uint32_t pid = 0;
  std::string instance;
  double seconds = 0;
  uint64_t events = 0;
  uint64_t bytes = 0;
  bool ended = false;
};

// From any thread, and without waiting for a dump. Empty for other types of sink.
std::vector<RingSpan> ring_spans(const Sink& sink);

}  // namespace ep::sinks
