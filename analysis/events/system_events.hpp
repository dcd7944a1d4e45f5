// What the system says of a process, as it is stored: its use of resources, and how it ended. Stored traces
// hold these events, so a new field goes at the end, with a higher event version.
#pragma once

#include "nettrace/own_events.hpp"

namespace ep::analysis {

// One reading of /proc and the cgroup. A figure is 0 where there is no such limit, or where it is not known.
struct Resources {
  uint32_t threads = 0;
  uint32_t descriptors = 0;
  uint64_t descriptor_limit = 0;
  std::string newest_descriptors;  // what most of the latest ones are: "sockets", "files in /tmp"
  bool sees_cgroup = false;
  uint64_t memory_limit = 0;  // the cgroup's
  uint64_t memory_used = 0;   // under that limit, without the page cache
  uint64_t heap_limit = 0;
  // The cgroup may run for `cpu_quota` in each `cpu_period`. The other three are totals.
  Nanos cpu_quota = 0;
  Nanos cpu_period = 0;
  uint64_t throttled_periods = 0;
  Nanos throttled_time = 0;
  Nanos cpu_time = 0;  // of the process alone
};

nettrace::EncodedEvent encode(const Resources& resources);
bool is_resources(const nettrace::EventType& type);
Resources decode_resources(const nettrace::Event& event);

enum class OomKill : uint8_t {
  no,
  likely,   // the cgroup was nearly full, and was removed before its count of kills could be read
  counted,  // by the cgroup, as the process ended
};

constexpr std::string_view crash_report_variables =
    "DOTNET_DbgEnableMiniDump=1 DOTNET_EnableCrashReportOnly=1";

enum class CrashReport : uint8_t {
  off,         // the app's variables do not ask for one
  absent,      // its folder was searched
  unreadable,  // it, or its folder
  found,
};

// How a process ended that did not shut its runtime down.
struct Exit {
  int32_t code = -1;    // -1 after a signal, and where it is not known
  uint32_t signal = 0;  // from the exit status, or else from the crash report
  OomKill oom_kill = OomKill::no;
  uint64_t memory_limit = 0;
  uint64_t memory_used = 0;  // at the last reading: by the cgroup if it has a limit, else by the process
  CrashReport report = CrashReport::off;
  std::string report_note;  // the report's path, or why there is none
  std::string exception_type;
  // Of the thread that crashed, innermost first. A native frame is "library!symbol".
  std::vector<std::string> frames;

  // It was told to end, or chose to, by a way that skips the runtime's shutdown.
  bool was_asked_for() const;
};

nettrace::EncodedEvent encode(const Exit& exit);
bool is_exit(const nettrace::EventType& type);
Exit decode_exit(const nettrace::Event& event);

}  // namespace ep::analysis
