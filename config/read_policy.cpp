#include <algorithm>

#include "base/pod_fields.hpp"
#include "base/text.hpp"
#include "config/log_rules.hpp"
#include "config/providers.hpp"
#include "config/scalars.hpp"
#include "config/sections.hpp"

namespace ep::config {
namespace {

// Reads keywords that are given as numbers or names. Absent if any is invalid.
std::optional<uint64_t> read_keywords(const Value& value, const std::string& provider) {
  const auto parse_item = [&](const std::string& text) -> Result<uint64_t> {
    if (const std::optional<uint64_t> mask = lowercase(text) == "all" ? keyword::all : parse_integer(text)) {
      if (const Status allowed = check_keyword_mask(provider, *mask); !allowed) return allowed.error();
      return *mask;
    }
    if (provider == provider_name::runtime) return parse_keyword_names(text);
    return fail("'{}' is not a 64-bit number; only {} has keyword names", text, provider_name::runtime);
  };
  const std::vector<Value> items = value.items();
  if (items.empty()) value.error("needs a value");
  uint64_t keywords = 0;
  bool good = !items.empty();
  for (const Value& item : items) {
    const std::optional<uint64_t> bits = item.parsed(parse_item);
    keywords |= bits.value_or(0);
    good = good && bits;
  }
  return good ? std::optional(keywords) : std::nullopt;
}

EventFilter read_event_filter(const Value& value) {
  EventFilter filter;
  if (!value.expect_keys({"include", "exclude"})) return filter;
  const Value include = value["include"];
  if (include && value["exclude"]) value.error("takes `include` or `exclude`, not both");
  if (include) filter.mode = EventFilter::Mode::include;
  const std::vector<Value> items = (include ? include : value["exclude"]).items();
  if (include && items.empty()) include.error("lists no event, so nothing would be collected");
  for (const Value& item : items) {
    if (const auto id = item.integer(0, UINT32_MAX)) filter.ids.push_back(static_cast<uint32_t>(*id));
  }
  std::ranges::sort(filter.ids);
  filter.ids.erase(std::ranges::unique(filter.ids).begin(), filter.ids.end());
  return filter;
}

Provider read_provider_mapping(const Value& value) {
  value.expect_keys({"name", "level", "keywords", "arguments", "events"});
  Provider provider;
  assign(provider.name, value.required("name").parsed(parse_provider_name));
  assign(provider.level, value["level"].parsed(parse_level));
  if (const Value keywords = value["keywords"]) {
    assign(provider.keywords, read_keywords(keywords, provider.name));
  } else if (is_runtime_provider(provider.name)) {
    provider.keywords = 0;
  }
  provider.arguments = value["arguments"].text_map();
  provider.events = read_event_filter(value["events"]);
  if (const Status usable = check_provider(provider); !usable) value.error(usable.error().message);
  return provider;
}

std::vector<Provider> read_provider_text(const Value& value) {
  return value
      .parsed([&](const std::string& text) {
        Result<std::vector<Provider>> providers = parse_provider_list(text);
        if (providers && text.find(':') == std::string::npos &&
            providers->front().name != provider_name::sample_profiler) {
          value.warn(
              fmt::format("as in dotnet-trace, a bare name brings only the events that have no keywords; "
                          "for all, write {{name: {}}}",
                          providers->front().name));
        }
        return providers;
      })
      .value_or(std::vector<Provider>());
}

void check_against_earlier(const Value& value, const Provider& provider,
                           const std::vector<Provider>& earlier) {
  // The arguments of these two providers can be merged, so different values are no conflict.
  if (provider.name == provider_name::diagnostic_source || provider.name == provider_name::metrics) return;
  for (const Provider& other : earlier) {
    if (other.name != provider.name) continue;
    for (const auto& [key, text] : provider.arguments) {
      const auto found = other.arguments.find(key);
      if (found == other.arguments.end() || found->second == text) continue;
      value.error(fmt::format("{} is listed above with another value for '{}'", provider.name, key));
      return;
    }
  }
}

std::vector<Provider> read_providers(const Value& value) {
  std::vector<Provider> providers;
  for (const Value& item : value.items()) {
    for (Provider& provider :
         item.is(Node::Kind::map) ? std::vector{read_provider_mapping(item)} : read_provider_text(item)) {
      if (providers.size() == max_list_items) {
        value.error(fmt::format("has more than the limit of {} entries", max_list_items));
        return providers;
      }
      if (provider.name == "*")
        item.warn("* slows the app severely, and has the keyword that forces collections");
      if (provider.name == provider_name::runtime && provider.keywords != keyword::all &&
          (provider.keywords & keyword::allocation_sampling) != 0) {
        item.warn("on .NET 10 the keyword allocationsampling stops the preset allocations in every session");
      }
      check_against_earlier(item, provider, providers);
      providers.push_back(std::move(provider));
    }
  }
  return providers;
}

std::vector<Preset> read_presets(const Value& value) {
  std::vector<Preset> presets;
  for (const Value& item : value.items()) {
    const auto preset = item.choice<Preset>("preset", preset_words);
    if (preset && std::ranges::find(presets, *preset) == presets.end()) presets.push_back(*preset);
  }
  return presets;
}

std::vector<std::string> read_meters(const Value& value) {
  std::vector<std::string> meters = value.texts();
  for (const std::string& meter : meters) {
    if (meter.find_first_of(",;\"\r\n") == std::string::npos) continue;
    value.error("a meter's name cannot hold , ; a double quote or a line break; write several as [A, B]");
  }
  return meters;
}

// YAML reads `redact: A, B` as one string, which would redact neither field. So a comma is an error.
std::vector<std::string> read_redact(const Value& value) {
  std::vector<std::string> globs = value.texts();
  for (const std::string& glob : globs) {
    if (glob.find(',') != std::string::npos)
      value.error("a field's name cannot hold a comma; write several as [A, B]");
  }
  return globs;
}

// A level alone is for every category.
std::map<std::string, LogLevel> read_logs(const Value& value) {
  std::map<std::string, LogLevel> levels;
  const auto add = [&](const std::string& glob, const Value& word) {
    if (const Status usable = check_log_category(glob); !usable) word.error(usable.error().message);
    if (const auto level = word.choice<LogLevel>("log level", logger_level_words)) levels[glob] = *level;
  };
  if (!value.is(Node::Kind::map)) {
    add("*", value);
    return levels;
  }
  for (const Value& entry : value.entries()) add(entry.name(), entry);
  return levels;
}

Result<double> parse_budget(std::string_view text) {
  const std::optional<double> share = parse_percentage(text);
  if (share && *share > 0 && *share <= 1) return *share;
  return fail("'{}' is not a percentage above 0% and up to 100%, such as 1%", text);
}

std::optional<Cpu> read_cpu(const Value& value, std::optional<double> policy_budget) {
  Cpu cpu;
  assign(cpu.budget, policy_budget);
  if (!value.is(Node::Kind::map)) return value.boolean().value_or(false) ? std::optional(cpu) : std::nullopt;
  value.expect_keys({"sampler", "mode", "frequency", "budget"});
  assign(cpu.sampler, value["sampler"].choice<Cpu::Sampler>("sampler", sampler_words));
  assign(cpu.mode, value["mode"].choice<Cpu::Mode>("mode", cpu_mode_words));
  assign(cpu.frequency, value["frequency"].integer(1, 10'000));
  assign(cpu.budget, value["budget"].parsed(parse_budget));
  if (cpu.mode == Cpu::Mode::wall && cpu.sampler == Cpu::Sampler::kernel) {
    value["mode"].error(
        "the kernel samples only running threads; for wall time use `sampler: runtime` or auto");
  }
  return cpu;
}

Result<Rundown> parse_rundown(std::string_view text) {
  if (lowercase(trim(text)) == "live") return Rundown{.live_names = true};
  if (const std::optional<bool> on = parse_boolean(text))
    return Rundown{*on, *on ? default_rundown_keywords : 0};
  if (const std::optional<uint64_t> mask = parse_integer(text)) return Rundown{*mask != 0, *mask};
  return fail("'{}' is not false, live, true or a mask of rundown keywords such as 0x18", text);
}

void read_schedule(const Value& value, Policy& policy) {
  assign(policy.start, value["start"].choice<Start>("start", start_words));
  policy.duration = value["duration"].duration(millisecond);
  const Value every = value["every"];
  policy.every = every.duration(value["snapshot"] ? second : millisecond);
  if (every && !value["duration"] && !value["snapshot"])
    every.error("needs `duration`, the length of each run, or `snapshot`");
  if (policy.every && policy.duration && !value["snapshot"] && *policy.every < *policy.duration) {
    every.error(
        fmt::format("must not be shorter than `duration`, which is {}", format_duration(*policy.duration)));
  }
  assign(policy.min_age, value["min_age"].duration(0));
  assign(policy.revision, value["revision"].any_text());
}

void read_large_snapshot(const Value& value, Policy& policy) {
  for (const char* key : {"stacks", "rundown", "redact"}) {
    if (value[key]) value[key].error(fmt::format("cannot go with `snapshot: {}`", to_text(*policy.snapshot)));
  }
  policy.stacks = false;
  policy.rundown = {};
  if (!value["buffer"]) policy.buffer = max_buffer;
  assign(policy.force, value["force"].boolean());
  assign(policy.core_type, value["core_type"].choice<CoreType>("type of core", core_type_words));
}

void read_snapshot(const Value& value, Policy& policy) {
  policy.snapshot = value["snapshot"].choice<Snapshot>("snapshot", snapshot_words);
  if (value["force"] && !policy.takes_large_snapshot())
    value["force"].error("needs `snapshot: heap` or `core`");
  if (value["core_type"] && policy.snapshot != Snapshot::core)
    value["core_type"].error("needs `snapshot: core`");
  if (!policy.snapshot) return;
  for (const char* key :
       {"presets", "providers", "meters", "logs", "interval", "cpu", "max_rate", "budget"}) {
    if (value[key]) value[key].error("cannot go with `snapshot`; put it in a policy of its own");
  }
  if (value["duration"])
    value["duration"].error("cannot go with `snapshot`, which ends by itself; `every` repeats it");
  if (policy.takes_large_snapshot()) return read_large_snapshot(value, policy);
  if (value["stacks"] && !policy.stacks) value["stacks"].error("cannot be false for a snapshot of threads");
  const Rundown live{.live_names = true};
  if (value["rundown"] && policy.rundown != live) value["rundown"].error("can only be `live` for a snapshot");
  policy.stacks = true;
  policy.rundown = live;
}

}  // namespace

Match read_match(const Value& value) {
  Match match;
  if (!value.expect_keys({"name", "command_line", "pid", "env", "labels", "namespace", "pod", "container"}))
    return match;
  match.name = value["name"].text();
  match.command_line = value["command_line"].text();
  match.pid = value["pid"].text();
  if (match.pid && match.pid->find_first_not_of("0123456789*?") != std::string::npos) {
    value["pid"].error(fmt::format("'{}' is not a process id, nor a glob of digits", *match.pid));
  }
  match.env = value["env"].text_map();
  match.labels = value["labels"].text_map();
  for (const char* name : pod_labels) {
    if (const std::optional<std::string> glob = value[name].text()) match.pod[name] = *glob;
  }
  return match;
}

Policy read_policy(const Value& value) {
  Policy policy{.name = value.name()};
  if (!value.expect_keys({"enabled", "match",    "presets",   "providers", "meters",   "interval",
                          "cpu",     "stacks",   "rundown",   "buffer",    "max_rate", "budget",
                          "redact",  "start",    "duration",  "every",     "min_age",  "revision",
                          "sinks",   "snapshot", "core_type", "force",     "logs"})) {
    return policy;
  }
  assign(policy.enabled, value["enabled"].boolean());
  policy.match = read_match(value["match"]);
  policy.presets = read_presets(value["presets"]);
  policy.providers = read_providers(value["providers"]);
  policy.logs = read_logs(value["logs"]);
  policy.meters = read_meters(value["meters"]);
  assign(policy.interval, value["interval"].duration(100 * millisecond, 24 * hour));
  policy.budget = value["budget"].parsed(parse_budget);
  policy.cpu = read_cpu(value["cpu"], policy.budget);
  assign(policy.stacks, value["stacks"].boolean());
  policy.rundown.live_names = policy.stacks || policy.cpu;
  assign(policy.rundown, value["rundown"].parsed(parse_rundown));
  assign(policy.buffer, value["buffer"].size(1, max_buffer));
  policy.buffer = (policy.buffer + mebibyte - 1) / mebibyte * mebibyte;
  policy.max_rate = value["max_rate"].integer(1, 1'000'000'000);
  policy.redact = read_redact(value["redact"]);
  read_schedule(value, policy);
  read_snapshot(value, policy);
  policy.sinks = value.required("sinks").texts();
  return policy;
}

}  // namespace ep::config
