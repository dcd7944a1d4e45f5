#include "daemon/service/status.hpp"

#include <algorithm>

#include "config/names.hpp"
#include "daemon/process/crash_report_finder.hpp"

namespace ep::daemon {
namespace {

// A kind can be both a finding and the consequence of another, and must have only one series.
std::vector<sinks::DaemonStats::Finding> findings_by_kind(const std::vector<Diagnoser::Listed>& listed) {
  std::vector<sinks::DaemonStats::Finding> all;
  for (const Diagnoser::Listed& one : listed) {
    for (const std::string& kind : one.finding.all_kinds()) {
      auto same = std::ranges::find_if(
          all, [&](const auto& other) { return other.instance == one.instance && other.kind == kind; });
      if (same == all.end())
        same = all.insert(same, {one.pid, one.instance, one.process, kind, false, one.pod});
      same->is_ongoing = same->is_ongoing || one.finding.is_ongoing;
    }
  }
  return all;
}

}  // namespace

ProcessRow describe(const Process& process) {
  const ProcessFacts& facts = process.facts();
  const auto& socket = process.client().route().socket();
  ProcessRow row{facts.pid,          process.host_pid(),        facts.instance, facts.name, facts.version,
                 facts.command_line, socket ? socket->path : ""};
  row.writes_crash_reports = asks_for_crash_reports(facts);
  row.pod = facts.pod;
  return row;
}

ProcessList list_processes(const ProcessTable& table) {
  ProcessList list{.warnings = table.problems()};
  for (const ProcessPtr& process : table.processes())
    list.processes.emplace_back(describe(*process)).warnings = table.warnings(*process);
  for (const Unreachable& entry : table.unreachable())
    list.processes.push_back({.pid = entry.pid, .socket = entry.socket, .problem = entry.reason});
  std::ranges::stable_sort(list.processes, {}, &ProcessRow::pid);
  return list;
}

ProcessList list_processes(const Service& service) {
  ProcessList list = list_processes(*service.processes);
  if (!standby::problem().empty()) list.warnings.push_back(standby::problem());
  for (ProcessRow& row : list.processes) {
    for (std::string& warning : service.recorder.warnings(row.instance))
      row.warnings.push_back(std::move(warning));
    if (std::string problem = service.diagnoser.problem(row.instance); !problem.empty())
      row.warnings.push_back(std::move(problem));
  }
  return list;
}

DaemonStatus gather_status(const Service& service, const ConfigStatus& config) {
  DaemonStatus status{config, list_processes(service),   service.recorder.list(),
                      {},     service.triggers.status(), service.diagnoser.list()};
  // Command lines may hold what a policy redacts. `ps` shows them.
  for (ProcessRow& row : status.processes.processes)
    row.command_line = nettrace::Redactor::redact_command_line(row.command_line);
  for (Recorder::Listed& listed : status.recordings) {
    for (std::string& warning : service.processes->warnings(*listed.process))
      listed.status.warnings.push_back(std::move(warning));
  }
  for (const auto& [name, entry] : service.sinks.entries()) {
    status.sinks.push_back({name, std::string(config::type_name(entry.settings)), service.sinks.tally(name),
                            entry.sink->queued_bytes(),
                            entry.is_ring() ? std::optional(sinks::ring_spans(*entry.sink)) : std::nullopt});
  }
  return status;
}

std::vector<TopRow> gather_top(const Service& service) {
  std::vector<TopRow> rows;
  for (const ProcessRow& process : list_processes(service).processes)
    rows.push_back({process, service.diagnoser.vitals(process.instance)});
  for (const Diagnoser::Listed& listed : service.diagnoser.list()) {
    auto row = std::ranges::find_if(
        rows, [&](const TopRow& one) { return one.process.instance == listed.instance; });
    if (row == rows.end())
      row = rows.insert(row, {{listed.pid, 0, listed.instance, listed.process}, {}, {}, true});
    row->findings.push_back(listed.finding);
  }
  std::ranges::stable_sort(rows, std::greater(), [](const TopRow& row) {
    return std::pair(!row.findings.empty() && row.findings.front().is_ongoing, row.vitals.cpu_percent);
  });
  return rows;
}

sinks::DaemonStats gather_stats(const Service& service, const ConfigStatus& config) {
  sinks::DaemonStats stats{.labels = service.recorder.config().labels,
                           .reload_successes = config.reloads,
                           .reload_failures = config.failed_reloads,
                           .last_reload_succeeded = config.errors.empty()};
  for (const ProcessPtr& process : service.processes->processes()) {
    ++stats.processes;
    stats.sessions += static_cast<uint64_t>(process->open_sessions());
  }
  for (const auto& [policy, process, status] : service.recorder.list()) {
    const ProcessFacts& facts = process->facts();
    stats.recordings.push_back({policy, facts.pid, facts.instance, facts.name, status.totals.events,
                                status.totals.bytes, status.totals.lost});
    if (status.budget) stats.recordings.back().windows = status.budget->windows;
  }
  for (const auto& [name, entry] : service.sinks.entries())
    stats.sinks.push_back({name, service.sinks.tally(name), entry.sink->queued_bytes()});
  for (const triggers::TriggerStatus& trigger : service.triggers.status())
    stats.triggers.push_back({trigger.name, trigger.fired, trigger.suppressed});
  stats.findings = findings_by_kind(service.diagnoser.list());
  return stats;
}

}  // namespace ep::daemon
