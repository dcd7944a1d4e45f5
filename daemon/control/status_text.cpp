#include <algorithm>

#include "analysis/events/system_events.hpp"
#include "base/text.hpp"
#include "config/names.hpp"
#include "daemon/control/table.hpp"
#include "daemon/control/wording.hpp"

namespace ep::daemon {
namespace {

std::string to_the_second(UtcTime time) {
  return time == 0 ? "-" : rfc3339(time).substr(0, 19) + "Z";
}

std::string prefixed_lines(std::string_view prefix, const std::vector<std::string>& lines) {
  std::string out;
  for (const std::string& line : lines) out += fmt::format("{}: {}\n", prefix, printable(line));
  return out;
}

std::string config_text(const ConfigStatus& config) {
  std::string out =
      fmt::format("Policies from {}: {}\n", printable(config.path),
                  config.loaded == 0 ? "none in force" : "loaded " + to_the_second(config.loaded));
  if (!config.errors.empty()) out += "The latest version was refused:\n";
  for (const config::Problem& error : config.errors) out += prefixed_lines("error", {error.text()});
  for (const config::Problem& warning : config.warnings) out += prefixed_lines("warning", {warning.text()});
  return out;
}

std::string recordings_text(const std::vector<Recorder::Listed>& recordings) {
  Table table({"POLICY", "PID", "PROCESS", "INSTANCE", "STATE", "STARTED", "EVENTS", "LOST"});
  for (const auto& [policy, process, status] : recordings) {
    std::vector<std::string> notes;
    if (const auto& cpu = status.cpu) {
      notes.push_back(fmt::format("cpu: {} sampler, duty cycle {:.3g}%, estimated cost {:.2f}%{}; {}",
                                  config::to_text(cpu->sampler), cpu->duty_cycle * 100,
                                  cpu->estimated_cost * 100,
                                  cpu->estimated_weights ? ", estimated weights" : "", cpu->detail));
    }
    if (const auto& budget = status.budget; budget && budget->is_sampled) {
      notes.push_back(
          fmt::format("sampled to keep to its budget of {:g}%: duty cycle {:.3g}%; totals are estimates",
                      budget->share * 100, budget->duty_cycle * 100));
    }
    for (const std::string& warning : status.warnings) notes.push_back("warning: " + warning);
    const ProcessFacts& facts = process->facts();
    table.add({policy, std::to_string(facts.pid), facts.name, facts.instance.substr(0, 8),
               std::string(state_name(status.state)), to_the_second(status.started),
               std::to_string(status.totals.events), std::to_string(status.totals.all_lost())},
              notes);
  }
  return table.text();
}

std::string crash_reports_text(const std::vector<ProcessRow>& processes) {
  const auto without = std::ranges::count_if(
      processes, [](const ProcessRow& row) { return row.problem.empty() && !row.writes_crash_reports; });
  if (without == 0) return "";
  return fmt::format(
      "\nCrash reports are off in {} process{}. To have a crash's exception and method named, "
      "start the app with\n    {}\n",
      without, without == 1 ? "" : "es", analysis::crash_report_variables);
}

std::string sinks_text(const std::vector<SinkStatus>& sinks) {
  Table table({"SINK", "TYPE", "DELIVERED", "DROPPED", "QUEUED"});
  for (const SinkStatus& sink : sinks) {
    std::vector<std::string> notes;
    if (!sink.tally.problem.empty()) notes.push_back("problem: " + sink.tally.problem);
    if (sink.tally.spooled > 0)
      notes.push_back(fmt::format("{} events wait in its spool", sink.tally.spooled));
    for (const sinks::RingSpan& span : sink.spans.value_or(std::vector<sinks::RingSpan>())) {
      notes.push_back(fmt::format("holds {:.1f}s of {} on pid {}{}: {} events, {}", span.seconds, span.policy,
                                  span.pid, span.ended ? " (ended)" : "", span.events,
                                  format_size(span.bytes)));
    }
    table.add({sink.name, sink.type, std::to_string(sink.tally.delivered),
               std::to_string(sink.tally.dropped()), format_size(sink.queued_bytes)},
              notes);
  }
  return table.text();
}

std::string findings_text(const std::vector<Diagnoser::Listed>& findings) {
  Table table({"FINDING", "PID", "PROCESS", "SINCE", "STATE"});
  for (const Diagnoser::Listed& listed : findings) {
    const LiveFinding& finding = listed.finding;
    std::vector<std::string> notes{finding.text};
    if (!finding.next.empty()) notes.push_back("next: " + finding.next);
    if (!finding.evidence.empty()) notes.push_back("evidence: " + finding.evidence);
    table.add({finding.kind, std::to_string(listed.pid), listed.process, to_the_second(finding.since),
               finding.is_ongoing ? "ongoing" : "over"},
              notes);
  }
  return table.text();
}

std::string triggers_text(const std::vector<TriggerRow>& triggers) {
  Table table({"TRIGGER", "FIRED", "SUPPRESSED", "LAST"});
  for (const TriggerRow& trigger : triggers) {
    std::vector<std::string> notes;
    if (const auto& last = trigger.last) {
      notes = last->files;
      notes.insert(notes.begin(), fmt::format("{} (pid {}): {}", last->process, last->pid, last->reason));
    }
    if (trigger.unexamined > 0)
      notes.push_back(fmt::format("{} events came too fast to be tested", trigger.unexamined));
    if (const auto& tally = trigger.notifications) {
      notes.push_back(fmt::format("notify: {} delivered, {} dropped, {} waiting{}", tally->delivered,
                                  tally->dropped(), tally->spooled,
                                  tally->problem.empty() ? "" : "; problem: " + tally->problem));
    }
    table.add({trigger.name, std::to_string(trigger.fired), std::to_string(trigger.suppressed),
               to_the_second(trigger.last ? trigger.last->time : 0)},
              notes);
  }
  return table.text();
}

}  // namespace

std::string_view state_name(RecordingState state) {
  constexpr std::array<std::string_view, 5> names{"streaming", "waiting", "throttled", "done", "failed"};
  return names[static_cast<size_t>(state)];
}

std::string to_text(const ProcessList& list) {
  Table table({"PID", "NAME", "RUNTIME", "INSTANCE", "COMMAND"});
  for (const ProcessRow& row : list.processes) {
    std::vector<std::string> notes = row.warnings;
    if (!row.problem.empty()) notes.push_back("cannot be reached: " + row.problem);
    const bool has_two_pids = row.host_pid != 0 && row.host_pid != static_cast<int>(row.pid);
    const auto or_dash = [](const std::string& text) { return text.empty() ? "-" : text; };
    table.add(
        {has_two_pids ? fmt::format("{} ({} here)", row.pid, row.host_pid) : std::to_string(row.pid),
         or_dash(row.name), or_dash(row.version), or_dash(row.instance), valid_utf8(row.command_line, 200)},
        notes);
  }
  return table.text() + prefixed_lines("warning", list.warnings);
}

std::string to_text(const DaemonStatus& status) {
  std::string out = config_text(status.config) + prefixed_lines("warning", status.processes.warnings);
  for (const ProcessRow& row : status.processes.processes) {
    if (!row.problem.empty())
      out += prefixed_lines(fmt::format("cannot reach pid {}", row.pid), {row.problem});
    out += prefixed_lines(fmt::format("warning: pid {}", row.pid), row.warnings);
  }
  if (!status.findings.empty()) out += "\n" + findings_text(status.findings);
  const bool has_process = std::ranges::any_of(status.processes.processes,
                                               [](const ProcessRow& row) { return row.problem.empty(); });
  if (status.recordings.empty()) {
    out += has_process ? "\nNo recordings: no policy matches a running process.\n"
                       : "\nNo recordings: no .NET process has been reached.\n";
  } else {
    out += "\n" + recordings_text(status.recordings) + crash_reports_text(status.processes.processes);
  }
  if (!status.sinks.empty()) out += "\n" + sinks_text(status.sinks);
  if (!status.triggers.empty()) out += "\n" + triggers_text(status.triggers);
  return out;
}

}  // namespace ep::daemon
