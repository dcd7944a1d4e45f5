// What `status`, `ps` and the other control commands show, and its wording as text and as JSON.
#pragma once

#include "config/load.hpp"
#include "daemon/discovery/process_table.hpp"
#include "daemon/service/recorder.hpp"
#include "sinks/ring.hpp"

namespace ep::daemon {

struct ProcessRow {
  uint32_t pid = 0;
  int host_pid = 0;
  std::string instance;
  std::string name;
  std::string version;
  std::string command_line;
  std::string socket;
  std::string problem;  // why it cannot be reached, and the fix
  std::vector<std::string> warnings;
};

struct ProcessList {
  std::vector<ProcessRow> processes;
  std::vector<std::string> warnings;
};

ProcessList list_processes(const ProcessTable& table);

struct SinkStatus {
  std::string name;
  std::string type;
  sinks::Tally tally;
  uint64_t queued_bytes = 0;
  std::optional<std::vector<sinks::RingSpan>> spans;
};

struct ConfigStatus {
  std::string path;
  UtcTime loaded = 0;  // of the policies in force; 0 if there are none
  uint64_t reloads = 0;
  uint64_t failed_reloads = 0;
  std::vector<config::Problem> errors;  // of the latest attempt
  std::vector<config::Problem> warnings;
};

struct DaemonStatus {
  ConfigStatus config;
  ProcessList processes;
  std::vector<Recorder::Listed> recordings;
  std::vector<SinkStatus> sinks;
  std::vector<triggers::TriggerStatus> triggers;
};

// Of `start`, `dump` and `fire`.
struct Outcome {
  std::vector<ProcessRow> started;
  std::vector<std::string> files;
  std::vector<std::string> errors;
};

std::string_view state_name(RecordingState state);

std::string to_text(const DaemonStatus& status);
std::string to_text(const ProcessList& list);
std::string to_json(const DaemonStatus& status);
std::string to_json(const ProcessList& list);
std::string to_json(const ConfigStatus& status);
std::string to_json(const Outcome& outcome);
// Of to_json(ProcessList).
Result<ProcessList> parse_process_list(std::string_view json);

ProcessRow describe(const Process& process);

}  // namespace ep::daemon
