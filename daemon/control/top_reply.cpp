#include "daemon/control/top_reply.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

#include "daemon/control/table.hpp"
#include "daemon/diagnosis/finding_json.hpp"

namespace ep::daemon {
namespace {

struct VitalColumn {
  const char* heading;
  const char* key;
  std::optional<double> Vitals::* figure;
  bool is_size = false;
};

constexpr auto vital_columns = std::to_array<VitalColumn>({
    {"CPU%", "cpu_percent", &Vitals::cpu_percent},
    {"RSS", "working_set_bytes", &Vitals::working_set_bytes, true},
    {"HEAP", "heap_bytes", &Vitals::heap_bytes, true},
    {"ALLOC/s", "allocated_bytes_per_second", &Vitals::allocated_bytes_per_second, true},
    {"PAUSE%", "gc_pause_percent", &Vitals::gc_pause_percent},
    {"POOL", "pool_threads", &Vitals::pool_threads},
    {"QUEUE", "pool_queue", &Vitals::pool_queue},
    {"LOCKS/s", "lock_waits_per_second", &Vitals::lock_waits_per_second},
    {"EXC/s", "exceptions_per_second", &Vitals::exceptions_per_second},
    {"REQ/s", "requests_per_second", &Vitals::requests_per_second},
});

std::string vital_cell(const VitalColumn& column, const Vitals& vitals) {
  const std::optional<double>& value = vitals.*column.figure;
  if (!value) return "-";
  if (column.is_size) return format_size(static_cast<uint64_t>(std::clamp(*value, 0.0, 1e18)));
  return fmt::format("{:.{}f}", *value, *value < 10 && *value != std::floor(*value) ? 1 : 0);
}

std::string top_name(const TopRow& row) {
  const config::StringMap& pod = row.process.pod;
  if (pod.contains("namespace") && pod.contains("pod"))
    return fmt::format("{}/{} {}", pod.at("namespace"), pod.at("pod"), row.process.name);
  return row.process.name + (row.has_ended ? " (ended)" : "");
}

std::vector<std::string> top_notes(const TopRow& row) {
  if (!row.process.problem.empty()) return {row.process.problem};
  if (row.findings.empty()) return {};
  const LiveFinding& latest = row.findings.front();
  const std::string when = latest.is_ongoing ? "now" : format_duration(utc_now() - latest.until) + " ago";
  return {fmt::format("{} ({}): {}", latest.kind, when, latest.text)};
}

}  // namespace

std::string top_text(const std::vector<TopRow>& rows) {
  if (rows.empty()) return "No .NET process has been found.\n";
  std::vector<std::string> headings{"PID", "PROCESS"};
  for (const VitalColumn& column : vital_columns) headings.emplace_back(column.heading);
  Table table(headings);
  for (const TopRow& row : rows) {
    std::vector<std::string> cells{std::to_string(row.process.pid), top_name(row)};
    for (const VitalColumn& column : vital_columns) cells.push_back(vital_cell(column, row.vitals));
    table.add(std::move(cells), top_notes(row));
  }
  const bool has_figures =
      std::ranges::any_of(rows, [](const TopRow& row) { return row.vitals.cpu_percent.has_value(); });
  return table.text() + (has_figures ? "" : "The figures come from a policy with the preset counters.\n");
}

std::string top_json(const std::vector<TopRow>& rows) {
  using Object = nlohmann::ordered_json;
  Object processes = Object::array();
  for (const TopRow& row : rows) {
    Object process{{"pid", row.process.pid},   {"instance", row.process.instance},
                   {"name", row.process.name}, {"runtime", row.process.version},
                   {"ended", row.has_ended},   {"problem", row.process.problem}};
    for (const VitalColumn& column : vital_columns) {
      const std::optional<double>& value = row.vitals.*column.figure;
      process[column.key] = value ? Object(std::round(*value * 100) / 100) : Object();
    }
    for (const auto& [name, value] : row.process.pod) process[name] = value;
    process["findings"] = Object::array();
    for (const LiveFinding& finding : row.findings) process["findings"].push_back(to_json_object(finding));
    processes.push_back(std::move(process));
  }
  return Object{{"processes", processes}}.dump(-1, ' ', true, Object::error_handler_t::replace) + "\n";
}

}  // namespace ep::daemon
