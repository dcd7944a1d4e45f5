// What the operations give. daemon/control/wording.hpp turns it into text and JSON.
#pragma once

#include "daemon/service/reloader.hpp"
#include "daemon/service/service.hpp"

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
  bool writes_crash_reports = false;
  config::StringMap pod;  // its namespace, pod and container, where they are known
};

struct ProcessList {
  std::vector<ProcessRow> processes;
  std::vector<std::string> warnings;
};

struct SinkStatus {
  std::string name;
  std::string type;
  sinks::Tally tally;
  uint64_t queued_bytes = 0;
  std::optional<std::vector<sinks::RingSpan>> spans;
};

struct DaemonStatus {
  ConfigStatus config;
  ProcessList processes;
  std::vector<Recorder::Listed> recordings;
  std::vector<SinkStatus> sinks;
  std::vector<TriggerRow> triggers;
  std::vector<Diagnoser::Listed> findings;
};

// A row of `top`.
struct TopRow {
  ProcessRow process;
  Vitals vitals;
  LiveFindings findings;  // the ongoing ones first
  bool has_ended = false;
};

// Of `start`, `dump` and `fire`.
struct Outcome {
  std::vector<ProcessRow> started;
  std::vector<std::string> files;
  std::vector<std::string> errors;
};

ProcessRow describe(const Process& process);
ProcessList list_processes(const ProcessTable& table);
// With the warnings that come from recording them.
ProcessList list_processes(const Service& service);
DaemonStatus gather_status(const Service& service, const ConfigStatus& config);
// Those with an ongoing finding come first, then the busiest. One that has ended is listed while it has
// findings.
std::vector<TopRow> gather_top(const Service& service);
// The same figures, for the daemon's own metrics.
sinks::DaemonStats gather_stats(const Service& service, const ConfigStatus& config);

}  // namespace ep::daemon
