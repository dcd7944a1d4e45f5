// What only the daemon knows, as events of the provider EventPiped. Stored traces hold them, so ids and
// fields never change: a new field goes at the end, with a higher event version. docs/trace-files.md lists
// them.
#pragma once

#include <map>

#include "nettrace/event.hpp"

namespace ep::nettrace {

constexpr uint32_t own_format_version = 1;
constexpr uint32_t weighted_sample_version = 100;

struct ProcessIdentity {
  uint32_t pid = 0;      // in its own PID namespace
  std::string instance;  // the runtime's cookie
  std::string name;
  std::string command_line;
  std::string runtime_version;
  std::string policy;
  std::map<std::string, std::string> labels;  // one Label event each
  bool operator==(const ProcessIdentity&) const = default;
};

struct Label {
  std::string name;
  std::string value;
};

struct ThreadName {
  uint64_t thread = 0;
  std::string name;
};

enum class GapReason : uint8_t {
  runtime_buffer,   // the app raised events faster than they were taken from its buffer
  kernel_buffer,    // the same, for CPU samples
  throttled,        // the session was stopped for max_rate
  session_restart,  // a shared session changed, or a session broke
  undecodable,      // under `redact`, or past the limit on event types
  queue_full,
  sink_failed,     // a write failed, or the receiver refused
  no_room,         // the source was held back, because the app was near one of its limits
  daemon_stalled,  // the daemon did not run, and so did not read
  too_large,       // the runtime drops an event of more than 64 KB
  other,
};
constexpr size_t gap_reason_count = static_cast<size_t>(GapReason::other) + 1;
std::string_view gap_reason_name(GapReason reason);

struct Gap {
  GapReason reason = GapReason::other;
  uint64_t events = 0;  // 0 when nobody could count them
  Nanos length = 0;     // how long nothing was collected, where that is known
};

// Part of a native library in the process's memory.
struct Mapping {
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t file_offset = 0;
  std::string path;
  bool operator==(const Mapping&) const = default;
};

struct LibraryLoad {
  std::string path;
  Nanos uncertainty = 0;  // it was mapped at most this long before the event; 0 from the kernel's own record
};

enum class Ending : uint8_t {
  continued,  // the recording goes on, in the next file
  stopped,
  process_exited,
  process_vanished,  // its stream had no end tag, so its last events are missing
  stream_broken,
  repaired,  // the writer was killed, or its disk failed
};
std::string_view ending_name(Ending ending);
bool is_cut_short(Ending ending);

struct End {
  std::string reason;
  bool cut_short = false;
};

struct Dump {
  std::string reason;
};

// The runtime sampler's event, with more fields after its own. Other readers ignore the extra fields. The
// weight is in the same event, so rotation or a loss cannot separate it from its sample.
struct Sample {
  enum class Measure : uint8_t {
    unweighted,  // the runtime's own: one tick of wall time
    cpu,
    estimated_cpu,  // threads in known waits were left out, but no CPU clock could be read
    wall,
  };
  bool managed = true;
  Measure measure = Measure::unweighted;
  Nanos weight = 0;
  std::string activity;
  std::string root_activity;
};

struct EncodedEvent {
  TypePtr type;
  Buffer payload;

  Event at(Timestamp time, uint64_t thread = 0, Stack stack = {}) const {
    return {.type = type.get(), .time = time, .thread = thread, .payload = payload, .stack = stack};
  }
};

EncodedEvent encode(const ProcessIdentity& process);
EncodedEvent encode(const Label& label);
EncodedEvent encode(const ThreadName& thread);
EncodedEvent encode(const Gap& gap);
EncodedEvent encode(const Mapping& mapping);
EncodedEvent encode(const LibraryLoad& load);
EncodedEvent encode(const End& end);
EncodedEvent encode(const Dump& dump);
EncodedEvent encode(const Sample& sample);

// Each for an event of its Kind. What a short payload lacks is left empty.
ProcessIdentity decode_process(const Event& event);
Label decode_label(const Event& event);
ThreadName decode_thread_name(const Event& event);
Gap decode_gap(const Event& event);
Mapping decode_mapping(const Event& event);
LibraryLoad decode_library_load(const Event& event);
End decode_end(const Event& event);
Dump decode_dump(const Event& event);
Sample decode_sample(const Event& event);

// True for the events that each file repeats in order to stand alone: names, and ours apart from library
// loads.
bool is_bookkeeping(Kind kind);

}  // namespace ep::nettrace
