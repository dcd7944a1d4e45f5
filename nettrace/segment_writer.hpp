#pragma once

#include <unordered_set>

#include "nettrace/batch.hpp"
#include "nettrace/block_builder.hpp"
#include "nettrace/method_map.hpp"
#include "nettrace/stream_writer.hpp"

namespace ep::nettrace {

// Makes a nettrace stream that stands alone out of any run of one origin's batches: a rotated file, a dump,
// an upload or one connection. Each call appends to `out`, which the caller then writes and empties.
//
// A name is written before its first use, so that a stream cut anywhere has its names, and again at the end,
// as TraceEvent takes names only from a rundown that follows the stacks.
class SegmentWriter {
 public:
  explicit SegmentWriter(OriginPtr origin, std::string dump_reason = {},
                         Nanos sampling_interval = millisecond);

  // `earlier_gaps` are what this sink itself has dropped since the last batch.
  void add(const Batch& batch, std::span<const Gap> earlier_gaps, Buffer& out);
  // Writes names that the map has gained for addresses already written.
  void add_late_names(Buffer& out);
  bool awaits_names() const { return !unnamed_.empty(); }
  // The recording went on until then, even if it had no more events. The End event is dated by it.
  void extend_to(Timestamp time) { recorded_until_ = std::max(recorded_until_, time); }
  // Only after add().
  void finish(Ending ending, Buffer& out);

  uint64_t length() const { return stream_.length(); }

 private:
  void begin(const Batch& batch, Buffer& out);
  void add_own(const EncodedEvent& event, Timestamp time, Buffer& out, uint64_t thread = 0);
  void flush_own(Buffer& out);
  void add_gap(const Gap& gap, Timestamp time, Buffer& out);
  bool add_name(uint64_t address, Timestamp first, Timestamp last, Buffer& out);
  void add_method(const MethodPtr& method, Timestamp time, Buffer& out);
  // False if it is null or already written.
  bool add_module(const ModulePtr& module, Timestamp time, Buffer& out);
  void write_all_names(Buffer& out);

  OriginPtr origin_;
  std::string dump_reason_;
  Nanos sampling_interval_;  // the weight of samples that carry none
  Timestamp recorded_until_ = 0;
  Nanos utc_offset_ = 0;  // by the header, or the latest ClockStep
  StreamWriter stream_;
  BlockBuilder own_{1};

  std::map<uint64_t, MethodPtr> methods_;  // written so far, by start; no two overlap
  std::map<uint64_t, ModulePtr> modules_;
  std::unordered_set<uint64_t> mappings_;
  std::unordered_map<uint64_t, Timestamp> unnamed_;  // with the time of a use
  uint64_t names_version_ = 0;
  std::unordered_map<uint64_t, std::string> thread_names_;
};

}  // namespace ep::nettrace
