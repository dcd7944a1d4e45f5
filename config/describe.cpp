// The output of `check`.
#include <algorithm>

#include "base/text.hpp"
#include "config/plan.hpp"
#include "config/presets.hpp"
#include "config/sections.hpp"
#include "config/yields.hpp"

namespace ep::config {
namespace {

using Lines = std::vector<std::string>;

void add_pairs(Lines& parts, std::string_view prefix, const StringMap& pairs) {
  for (const auto& [key, value] : pairs) parts.push_back(fmt::format("{}{}={}", prefix, key, value));
}

std::string describe_match(const Match& match) {
  Lines parts;
  if (match.name) parts.push_back("name=" + *match.name);
  if (match.command_line) parts.push_back("command_line=" + *match.command_line);
  if (match.pid) parts.push_back("pid=" + *match.pid);
  for (const auto& variable : match.env) parts.push_back("env." + variable.first + "=(hidden)");
  add_pairs(parts, "", match.pod);
  add_pairs(parts, "labels.", match.labels);
  return parts.empty() ? "every process" : join(parts, ", ");
}

// In dotnet-trace's syntax, then the id filter.
std::string describe_provider(const Provider& provider) {
  std::string text =
      fmt::format("{}:{:#x}:{}", provider.name, provider.keywords, static_cast<int>(provider.level));
  if (!provider.arguments.empty()) text += ":" + format_arguments(provider.arguments);
  const char* separator =
      provider.events.mode == EventFilter::Mode::include ? "  only ids " : "  all ids but ";
  for (const uint32_t id : provider.events.ids) text += std::exchange(separator, ",") + std::to_string(id);
  return text;
}

Lines describe_plan(const Policy& policy, int version) {
  const Plan planned = plan(policy, version);
  Lines lines;
  for (size_t i = 0; i < planned.sessions.size(); ++i) {
    for (const Provider& provider : planned.sessions[i].providers) {
      lines.push_back(fmt::format("session {}: {}", i + 1, describe_provider(provider)));
    }
  }
  for (const auto& [which, request] : planned.shared) {
    for (const Provider& provider : merge_shared(which, {request}, version, "<id>").providers) {
      lines.push_back("shared session: " + describe_provider(provider));
    }
  }
  for (const std::string& warning : planned.warnings) lines.push_back("note: " + warning);
  if (version < 9 && policy.rundown.keywords != 0 && policy.rundown.keywords != default_rundown_keywords) {
    lines.emplace_back("note: a rundown mask needs .NET 9; this version sends the full rundown");
  }
  return lines;
}

// Lists each line of the plan once, grouped by the runtime versions that it applies to.
void describe_versions(const Policy& policy, Lines& out) {
  std::vector<std::pair<std::string, Lines>> versions_by_line;
  for (const int version : runtime_versions) {
    for (const std::string& line : describe_plan(policy, version)) {
      auto found = std::ranges::find(versions_by_line, line, &std::pair<std::string, Lines>::first);
      if (found == versions_by_line.end()) found = versions_by_line.insert(found, {line, {}});
      found->second.push_back(version == 3 ? "3.1" : std::to_string(version));
    }
  }
  std::ranges::stable_partition(
      versions_by_line, [](const auto& entry) { return entry.second.size() == runtime_versions.size(); });
  while (!versions_by_line.empty()) {
    const Lines versions = versions_by_line.front().second;
    out.push_back(versions.size() == runtime_versions.size() ? "  on every version"
                                                             : "  on .NET " + join(versions, ", "));
    for (const auto& entry : versions_by_line) {
      if (entry.second == versions) out.push_back("    " + entry.first);
    }
    std::erase_if(versions_by_line, [&](const auto& entry) { return entry.second == versions; });
  }
}

std::string describe_rundown(const Rundown& rundown) {
  if (rundown.keywords == 0) return rundown.live_names ? "live" : "false";
  return rundown.keywords == default_rundown_keywords ? "true" : fmt::format("{:#x}", rundown.keywords);
}

void describe_policy(const Policy& policy, Lines& out) {
  out.push_back(fmt::format("policy {}{} -> {}", policy.name, policy.enabled ? "" : " (not enabled)",
                            policy.sinks.empty() ? "triggers only" : join(policy.sinks, ", ")));
  std::string schedule =
      fmt::format("  match: {}; start: {}", describe_match(policy.match), to_text(policy.start));
  if (policy.duration) schedule += ", for " + format_duration(*policy.duration);
  if (policy.every) schedule += ", every " + format_duration(*policy.every);
  if (policy.min_age > 0) schedule += ", once the process is " + format_duration(policy.min_age) + " old";
  out.push_back(schedule);
  std::string options = fmt::format("  stacks: {}, rundown: {}, buffer: {}MiB", policy.stacks,
                                    describe_rundown(policy.rundown), policy.buffer / mebibyte);
  if (policy.max_rate) options += fmt::format(", max_rate: {}/s", *policy.max_rate);
  if (policy.budget) options += fmt::format(", budget: {:g}%", *policy.budget * 100);
  if (!policy.redact.empty()) options += ", redact: " + join(policy.redact, " ");
  out.push_back(options);
  if (policy.snapshot) out.push_back(fmt::format("  snapshot: {}", to_text(*policy.snapshot)));
  if (policy.snapshot == Snapshot::core)
    out.back() += fmt::format(", core_type: {}", core_type_words.at(static_cast<size_t>(policy.core_type)));
  if (policy.force) out.back() += ", force: true";
  if (policy.cpu) {
    out.push_back(fmt::format("  cpu: sampler {}, mode {}, {} Hz, budget {:g}%", to_text(policy.cpu->sampler),
                              to_text(policy.cpu->mode), policy.cpu->frequency, policy.cpu->budget * 100));
  }
  describe_versions(policy, out);
}

std::string describe_threshold(double number, const BuiltinMetric* metric) {
  if (metric == nullptr) return fmt::format("{}", number);
  constexpr std::array units{"", "s", "B", ""};
  return fmt::format("{}{}{}", number, units.at(static_cast<size_t>(metric->unit)),
                     metric->monotonic ? "/s" : "");
}

struct ConditionDetails {
  Lines operator()(const MetricCondition& condition) const {
    const BuiltinMetric* builtin = find_builtin_metric(condition.metric);
    Lines parts{condition.metric};
    add_pairs(parts, "", condition.labels);
    if (condition.above) parts.push_back("above " + describe_threshold(*condition.above, builtin));
    if (condition.below) parts.push_back("below " + describe_threshold(*condition.below, builtin));
    if (condition.held_for > 0) parts.push_back("for " + format_duration(condition.held_for));
    return parts;
  }
  Lines operator()(const ExceptionCondition& condition) const { return {"exception", condition.type}; }
  Lines operator()(const EventCondition& condition) const {
    Lines parts{"event", condition.provider + "/" + condition.name};
    add_pairs(parts, "", condition.fields);
    return parts;
  }
  Lines operator()(const AbnormalExit& /*condition*/) const { return {"abnormal exit"}; }
  Lines operator()(const SymptomCondition& condition) const {
    Lines words;
    for (const Symptom symptom : condition.any_of) words.emplace_back(to_text(symptom));
    return {"symptom", join(words, " or ")};
  }
  Lines operator()(const FindingCondition& condition) const {
    return {"finding", join(condition.kinds, " or ")};
  }
};

void describe_trigger(const Trigger& trigger, Lines& out) {
  Lines actions;
  if (!trigger.dump.empty()) {
    actions.push_back("dump " + trigger.dump +
                      (trigger.after > 0 ? " after " + format_duration(trigger.after) : ""));
  }
  if (!trigger.start.empty()) actions.push_back("start " + join(trigger.start, " and "));
  if (trigger.notify) actions.push_back("notify " + to_text(*trigger.notify));
  out.push_back(fmt::format("trigger {}: {} -> {}", trigger.name,
                            join(std::visit(ConditionDetails{}, trigger.when), " "), join(actions, ", ")));
  out.push_back(fmt::format("  match: {}; cooldown: {}, max_per_hour: {}", describe_match(trigger.match),
                            format_duration(trigger.cooldown), trigger.max_per_hour));
}

std::string describe_discovery(const Discovery& discovery) {
  Lines parts = discovery.directories;
  if (discovery.listen)
    parts.push_back(
        fmt::format("listen on {} (mode {:04o})", discovery.listen->path, discovery.listen->mode));
  if (discovery.host) parts.emplace_back("the whole host");
  if (discovery.crash_reports && !discovery.crash_reports->empty())
    parts.push_back("crash reports in " + join(*discovery.crash_reports, " and "));
  return "discovery: " + (parts.empty() ? "none" : join(parts, ", "));
}

}  // namespace

std::string describe(const Config& config) {
  Lines lines;
  if (config.policies.empty()) lines = {"no policies", ""};
  for (const auto& entry : config.policies) {
    describe_policy(entry.second, lines);
    lines.emplace_back();
  }
  for (const auto& [name, sink] : config.sinks) {
    lines.push_back(fmt::format("sink {}: {}, {}, queue {}", name, type_name(sink),
                                join(describe_sink(sink), ", "), format_size(sink.queue)));
  }
  for (const auto& entry : config.triggers) describe_trigger(entry.second, lines);
  lines.push_back(describe_discovery(config.discovery));
  if (config.http_listen) {
    Address address = *config.http_listen;
    if (config.http_tls) address.kind = Address::Kind::tls;
    lines.push_back("http: " + to_text(HttpDestination{.address = address}) +
                    (config.http_api ? ", with the API" : ""));
  }

  std::string text;
  for (const std::string& line : lines) text += printable(line) + "\n";
  return text;
}

}  // namespace ep::config
