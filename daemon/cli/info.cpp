#include <algorithm>
#include <tuple>

#include "analysis/traces/json_text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/output_file.hpp"
#include "daemon/cli/trace_arguments.hpp"

namespace ep::cli {
namespace {

using analysis::json_string;
using analysis::TraceFile;

struct FileTotals {
  uint64_t events = 0;
  uint64_t lost = 0;
  uint64_t size = 0;
  bool truncated = false;
  analysis::TimeRange span{never, -never};
  std::vector<analysis::EventCount> types;
  std::map<nettrace::GapReason, nettrace::Gap> gaps;

  void add(const TraceFile& file) {
    events += file.events;
    lost += file.lost;
    size += file.size;
    truncated = truncated || file.truncated;
    span = {std::min(span.since, file.span().since), std::max(span.until, file.span().until)};
    for (const auto& type : file.types) add_count(types, type);
    for (const auto& [reason, gap] : file.gaps) {
      gaps[reason].events += gap.events;
      gaps[reason].length = std::min(gaps[reason].length + gap.length, nettrace::max_timestamp);
    }
  }
};

FileTotals totals_of(std::span<const analysis::TracedProcess> processes) {
  FileTotals totals;
  for (const auto& process : processes) {
    for (const TraceFile& file : process.files) totals.add(file);
  }
  std::ranges::stable_sort(totals.types, std::greater(), &analysis::EventCount::count);
  return totals;
}

// Drops the files outside the range, and recounts the events of files that lie partly inside it.
void narrow_to(const analysis::TimeRange& range, analysis::Traces& traces, analysis::Progress& progress) {
  progress.begin("counting", traces.size);
  for (analysis::TracedProcess& process : traces.processes) {
    std::erase_if(process.files, [&](const TraceFile& file) { return !range.overlaps(file.span()); });
    for (TraceFile& file : process.files) {
      if (range.contains(file.span().since) && range.contains(file.span().until)) continue;
      auto counted = analysis::survey_trace(file, range, &progress);
      if (!counted) {
        traces.errors.push_back(counted.error());
        continue;
      }
      file = std::move(*counted);
      std::tie(file.first, file.last) = file.stretch_in(range);
    }
  }
  std::erase_if(traces.processes, [](const auto& process) { return process.files.empty(); });
}

template <typename Items, typename Describe>
std::string json_items(const Items& items, Describe describe) {
  std::vector<std::string> parts;
  parts.reserve(items.size());
  for (const auto& item : items) parts.push_back(describe(item));
  return join(parts, ",");
}

std::string json_span(const analysis::TimeRange& span) {
  if (span.since > span.until) return R"("start":null,"end":null)";
  return fmt::format(R"("start":"{}","end":"{}")", rfc3339(span.since), rfc3339(span.until));
}

std::string json_of_file(const TraceFile& file) {
  return fmt::format(
      R"({{"path":{},"size":{},"policy":{},{},"events":{},"lost":{},"truncated":{},"open":{},"ending":{}{}}})",
      json_string(file.path), file.size, json_string(file.process.policy), json_span(file.span()),
      file.events, file.lost, file.truncated, file.is_open, json_string(file.ending),
      file.dump_reason ? ",\"dump\":" + json_string(*file.dump_reason) : "");
}

std::string json_of_process(const analysis::TracedProcess& process) {
  const nettrace::ProcessIdentity& identity = process.identity;
  const auto label = [](const auto& entry) {
    return json_string(entry.first) + ':' + json_string(entry.second);
  };
  return fmt::format(
      R"({{"pid":{},"instance":{},"name":{},"command_line":{},"runtime":{},"labels":{{{}}},"files":[{}]}})",
      identity.pid, json_string(identity.instance), json_string(identity.name),
      json_string(identity.command_line), json_string(identity.runtime_version),
      json_items(identity.labels, label), json_items(process.files, json_of_file));
}

std::string info_as_json(const analysis::Traces& traces) {
  const FileTotals totals = totals_of(traces.processes);
  const auto type = [](const analysis::EventCount& entry) {
    return fmt::format(R"({{"provider":{},"id":{},"event":{},"count":{}}})", json_string(entry.provider),
                       entry.id, json_string(entry.name), entry.count);
  };
  const auto gap = [](const auto& entry) {
    return fmt::format(R"({{"reason":"{}","events":{},"length_ns":{}}})", gap_reason_name(entry.first),
                       entry.second.events, entry.second.length);
  };
  return fmt::format(
      R"({{"events":{},"lost":{},"truncated":{},{},"types":[{}],"gaps":[{}],"processes":[{}],"errors":[{}]}})"
      "\n",
      totals.events, totals.lost, totals.truncated, json_span(totals.span), json_items(totals.types, type),
      json_items(totals.gaps, gap), json_items(traces.processes, json_of_process),
      json_items(traces.errors, [](const Error& error) { return json_string(error.message); }));
}

std::string why_cut_short(const TraceFile& file) {
  if (file.damage) return "it is damaged";
  if (!file.has_end_tag)
    return fmt::format("no end tag after offset {}; `convert --to nettrace` repairs it", file.whole_bytes);
  return file.ending;
}

std::string text_of_process(const analysis::TracedProcess& process) {
  const nettrace::ProcessIdentity& identity = process.identity;
  const FileTotals totals = totals_of({&process, 1});
  std::string out;
  const auto row = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) out += fmt::format("{:<10} {}\n", name, printable(value));
  };
  row("Process", fmt::format("{}{}pid {}", identity.name, identity.name.empty() ? "" : ", ", identity.pid));
  row("Instance", identity.instance);
  row("Command", identity.command_line);
  row("Runtime", identity.runtime_version);
  for (const auto& [name, value] : identity.labels) row("Label", fmt::format("{}={}", name, value));
  std::vector<std::string> policies;
  for (const TraceFile& file : process.files) {
    if (std::ranges::count(policies, file.process.policy) == 0) policies.push_back(file.process.policy);
  }
  row("Policy", join(policies, ", "));
  row("Files", fmt::format("{}, {}", process.files.size(), format_size(totals.size)));
  row("Time", fmt::format("{} to {} ({})", rfc3339(totals.span.since), rfc3339(totals.span.until),
                          format_duration(totals.span.until - totals.span.since)));
  row("Events", std::to_string(totals.events));
  row("Lost", std::to_string(totals.lost));
  for (const auto& [reason, gap] : totals.gaps) {
    row("Gap", fmt::format("{}: {}{}", gap_reason_name(reason),
                           gap.events > 0 ? fmt::format("{} events", gap.events) : "events not counted",
                           gap.length > 0 ? ", " + format_duration(gap.length) : ""));
  }
  for (const TraceFile& file : process.files) {
    if (file.dump_reason) row("Dump", fmt::format("{}: {}", file.path, *file.dump_reason));
    if (file.is_open) row("Open", fmt::format("{}: still being written", file.path));
    if (file.truncated) row("Cut short", fmt::format("{}: {}", file.path, why_cut_short(file)));
  }
  if (!totals.types.empty()) out += fmt::format("\n{:>10} {:>5}  EVENT\n", "COUNT", "ID");
  for (const auto& type : totals.types)
    out += fmt::format("{:>10} {:>5}  {}/{}\n", type.count, type.id, printable(type.provider),
                       printable(type.name));
  return out;
}

std::string info_as_text(const analysis::Traces& traces) {
  if (traces.processes.empty()) {
    return fmt::format("Nothing in that time. The traces run from {} to {}.\n", rfc3339(traces.span.since),
                       rfc3339(traces.span.until));
  }
  std::vector<std::string> parts;
  parts.reserve(traces.processes.size());
  for (const auto& process : traces.processes) parts.push_back(text_of_process(process));
  return join(parts, "\n");
}

struct InfoArguments : TraceArguments {
  bool json = false;
};

int run_info(const InfoArguments& arguments) {
  ProgressLine line;
  auto selected = arguments.select(line);
  if (!selected) return report_trace_error(selected.error());
  analysis::Traces& traces = selected->traces;
  if (!selected->range.is_everything()) narrow_to(selected->range, traces, *line.progress());
  line.clear();

  OutputFile output;
  if (const Status opened = output.open("", OutputFile::Content::text, traces.paths); !opened)
    return report_trace_error(opened.error());
  output.write(as_bytes(arguments.json ? info_as_json(traces) : info_as_text(traces)));
  if (const Status finished = output.finish(); !finished) return report_error(finished.error());
  return report_errors(traces.errors);
}

}  // namespace

Command info_command() {
  const auto arguments = std::make_shared<InfoArguments>();
  return {"info",
          "Say what stored traces hold, and what they lack",
          {"eventpiped info traces", "eventpiped info app.nettrace --since -5m --json"},
          arguments->options({{"--json", "Print JSON", &arguments->json}}),
          [arguments] { return run_info(*arguments); }};
}

}  // namespace ep::cli
