#include <nlohmann/json.hpp>

#include "config/names.hpp"
#include "daemon/control/wording.hpp"
#include "daemon/diagnosis/finding_json.hpp"

namespace ep::daemon {
namespace {

using Json = nlohmann::ordered_json;

std::string pretty(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

Json time_or_null(UtcTime time) {
  return time == 0 ? Json() : Json(rfc3339(time));
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json counts_by_reason(const std::array<uint64_t, nettrace::gap_reason_count>& counts) {
  Json reasons = Json::object();
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) reasons[std::string(gap_reason_name(static_cast<nettrace::GapReason>(i)))] = counts[i];
  }
  return reasons;
}

template <typename T, typename Convert>
Json list_of(const std::vector<T>& items, Convert convert) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(convert(item));
  return list;
}

Json config_json(const ConfigStatus& config) {
  const auto text = [](const config::Problem& problem) { return problem.text(); };
  return {{"path", config.path},
          {"loaded", time_or_null(config.loaded)},
          {"reloads", config.reloads},
          {"failed_reloads", config.failed_reloads},
          {"errors", list_of(config.errors, text)},
          {"warnings", list_of(config.warnings, text)}};
}

Json process_json(const ProcessRow& row) {
  return {{"pid", row.pid},
          {"host_pid", row.host_pid},
          {"instance", row.instance},
          {"name", row.name},
          {"runtime", row.version},
          {"command_line", row.command_line},
          {"socket", row.socket},
          {"reachable", row.problem.empty()},
          {"problem", row.problem},
          {"warnings", row.warnings},
          {"crash_reports", row.writes_crash_reports}};
}

Json recording_json(const Recorder::Listed& listed) {
  const RecordingStatus& status = listed.status;
  const ProcessFacts& facts = listed.process->facts();
  Json json{{"policy", listed.policy},           {"pid", facts.pid},
            {"instance", facts.instance},        {"process", facts.name},
            {"state", state_name(status.state)}, {"started", time_or_null(status.started)},
            {"events", status.totals.events},    {"bytes", status.totals.bytes},
            {"lost", status.totals.all_lost()},  {"lost_by_reason", counts_by_reason(status.totals.lost)},
            {"warnings", status.warnings}};
  if (const auto& cpu = status.cpu) {
    json["cpu"] = {{"sampler", config::to_text(cpu->sampler)},
                   {"duty_cycle", cpu->duty_cycle},
                   {"estimated_cost", cpu->estimated_cost},
                   {"estimated_weights", cpu->estimated_weights},
                   {"detail", cpu->detail}};
  }
  if (const auto& budget = status.budget) {
    json["budget"] = {{"share", budget->share},
                      {"sampled", budget->is_sampled},
                      {"duty_cycle", budget->duty_cycle},
                      {"estimated_cost", budget->estimated_cost},
                      {"windows", budget->windows}};
  }
  return json;
}

Json span_json(const sinks::RingSpan& span) {
  return {{"policy", span.policy},   {"pid", span.pid},       {"instance", span.instance},
          {"seconds", span.seconds}, {"events", span.events}, {"bytes", span.bytes},
          {"ended", span.ended}};
}

Json sink_json(const SinkStatus& sink) {
  Json json{{"name", sink.name},
            {"type", sink.type},
            {"delivered", sink.tally.delivered},
            {"dropped", sink.tally.dropped()},
            {"dropped_by_reason", counts_by_reason(sink.tally.dropped_by_reason)},
            {"spooled", sink.tally.spooled},
            {"bytes", sink.tally.bytes},
            {"queued_bytes", sink.queued_bytes},
            {"problem", text_or_null(sink.tally.problem)}};
  if (sink.spans) json["spans"] = list_of(*sink.spans, span_json);
  return json;
}

Json finding_json(const Diagnoser::Listed& listed) {
  Json json = to_json_object(listed.finding);
  json.update(Json{{"pid", listed.pid}, {"instance", listed.instance}, {"process", listed.process}});
  return json;
}

Json trigger_json(const TriggerRow& trigger) {
  Json last;
  if (const auto& firing = trigger.last) {
    last = {{"time", rfc3339(firing->time)}, {"pid", firing->pid},       {"instance", firing->instance},
            {"process", firing->process},    {"reason", firing->reason}, {"files", firing->files}};
  }
  Json json{{"name", trigger.name},
            {"fired", trigger.fired},
            {"suppressed", trigger.suppressed},
            {"unexamined", trigger.unexamined},
            {"last", last}};
  if (const auto& tally = trigger.notifications) {
    json["notify"] = {{"delivered", tally->delivered},
                      {"dropped", tally->dropped()},
                      {"waiting", tally->spooled},
                      {"problem", text_or_null(tally->problem)}};
  }
  return json;
}

}  // namespace

std::string to_json(const DaemonStatus& status) {
  return pretty({{"config", config_json(status.config)},
                 {"warnings", status.processes.warnings},
                 {"processes", list_of(status.processes.processes, process_json)},
                 {"findings", list_of(status.findings, finding_json)},
                 {"recordings", list_of(status.recordings, recording_json)},
                 {"sinks", list_of(status.sinks, sink_json)},
                 {"triggers", list_of(status.triggers, trigger_json)}});
}

std::string to_json(const ProcessList& list) {
  return pretty({{"processes", list_of(list.processes, process_json)}, {"warnings", list.warnings}});
}

std::string to_json(const ConfigStatus& status) {
  Json json = config_json(status);
  json["ok"] = status.errors.empty();
  return pretty(json);
}

std::string to_json(const Outcome& outcome) {
  return pretty({{"ok", outcome.errors.empty()},
                 {"started", list_of(outcome.started, process_json)},
                 {"files", outcome.files},
                 {"errors", outcome.errors}});
}

Result<ProcessList> parse_process_list(std::string_view json) {
  try {
    const Json document = Json::parse(json);
    ProcessList list;
    for (const Json& row : document.at("processes")) {
      if (!row.at("pid").is_number_integer() || !row.at("host_pid").is_number_integer())
        return fail("not a list of processes: a pid is not an integer");
      list.processes.push_back({row.at("pid"), row.at("host_pid"), row.at("instance"), row.at("name"),
                                row.at("runtime"), row.at("command_line"), row.at("socket"),
                                row.at("problem"), row.at("warnings")});
    }
    return list;
  } catch (const Json::exception& exception) {
    return fail("not a list of processes: {}", exception.what());
  }
}

}  // namespace ep::daemon
