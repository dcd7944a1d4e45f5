#include <algorithm>

#include "base/finding_kinds.hpp"
#include "base/text.hpp"
#include "config/providers.hpp"
#include "config/scalars.hpp"
#include "config/sections.hpp"
#include "config/yields.hpp"

namespace ep::config {
namespace {

std::optional<double> parse_in_unit(std::string_view text, BuiltinMetric::Unit unit) {
  switch (unit) {
    case BuiltinMetric::Unit::count:
      return parse_real(text);
    case BuiltinMetric::Unit::ratio:
      return parse_percentage(text);
    case BuiltinMetric::Unit::seconds:
      if (const Result<Nanos> time = parse_duration(text)) return static_cast<double>(*time) / second;
      break;
    case BuiltinMetric::Unit::bytes:
      if (const Result<uint64_t> size = parse_size(text)) return static_cast<double>(*size);
      break;
  }
  return std::nullopt;
}

// `metric` is null for an app's own metric, whose unit only the app knows.
Result<double> parse_threshold(const std::string& written, const BuiltinMetric* metric) {
  using enum BuiltinMetric::Unit;
  const std::string lowered = lowercase(trim(written));
  std::string_view text = lowered;
  if (text.ends_with("/s")) {
    if (metric != nullptr && !metric->monotonic) return fail("{} is not a rate; leave out /s", metric->name);
    text.remove_suffix(2);
  }
  if (metric == nullptr) {
    for (const auto unit : {count, seconds, bytes, ratio}) {
      if (const std::optional<double> number = parse_in_unit(text, unit)) return *number;
    }
    return fail("'{}' is not a number, a time, a size or a percentage", written);
  }
  if (const std::optional<double> number = parse_in_unit(text, metric->unit)) return *number;
  // A rate in seconds per second may be written as a percentage.
  if (const auto share = parse_percentage(text); share && metric->unit == seconds && metric->monotonic)
    return *share;
  if (const auto share = parse_real(text); share && metric->unit == ratio && *share >= 0 && *share <= 1)
    return *share;
  constexpr std::array expected{"a number such as 100", "a time with its unit, such as 200ms",
                                "a size with its unit, such as 512MiB", "a percentage such as 80%"};
  return fail("'{}' is not {}", written, expected.at(static_cast<size_t>(metric->unit)));
}

MetricCondition read_metric_condition(const Value& when) {
  when.expect_keys({"metric", "labels", "above", "below", "for"});
  MetricCondition condition;
  assign(condition.metric, when["metric"].text());
  const BuiltinMetric* builtin = find_builtin_metric(condition.metric);
  if (builtin == nullptr && lowercase(condition.metric).starts_with("dotnet.")) {
    when["metric"].error(unknown_word("metric", condition.metric, builtin_metric_names()));
  }
  condition.labels = when["labels"].text_map();
  const auto threshold = [&](const std::string& text) {
    condition.converted = builtin == nullptr && !parse_real(trim(text.substr(0, text.find('/'))));
    return parse_threshold(text, builtin);
  };
  condition.above = when["above"].parsed(threshold);
  condition.below = when["below"].parsed(threshold);
  if (!when["above"] && !when["below"]) when.error("needs `above` or `below`");
  if (when["above"] && when["below"]) when.error("takes `above` or `below`, not both; write two triggers");
  assign(condition.held_for, when["for"].duration(0));
  return condition;
}

EventCondition read_event_condition(const Value& event) {
  EventCondition condition;
  if (!event.expect_keys({"provider", "name", "fields"})) return condition;
  assign(condition.provider, event["provider"].parsed(parse_provider_name));
  assign(condition.name, event["name"].text());
  condition.fields = event["fields"].text_map();
  if (!event["provider"] && !event["name"] && !event["fields"])
    event.error("needs `provider`, `name` or `fields`");
  return condition;
}

SymptomCondition read_symptom_condition(const Value& symptoms) {
  SymptomCondition condition;
  const std::vector<Value> items = symptoms.items();
  if (items.empty()) symptoms.error("names no symptom");
  for (const Value& item : items) {
    if (const auto symptom = item.choice<Symptom>("symptom", symptom_words))
      condition.any_of.push_back(*symptom);
  }
  return condition;
}

Result<std::string> parse_finding_glob(const std::string& written) {
  const std::string glob = lowercase(trim(written));
  if (std::ranges::any_of(finding_kinds, [&](std::string_view kind) { return glob_match(glob, kind); }))
    return glob;
  return Error{unknown_word("kind of finding", written, finding_kinds)};
}

FindingCondition read_finding_condition(const Value& kinds) {
  FindingCondition condition;
  const std::vector<Value> items = kinds.items();
  if (items.empty()) kinds.error("names no kind of finding; \"*\" means any");
  for (const Value& item : items) {
    if (auto glob = item.parsed(parse_finding_glob)) condition.kinds.push_back(std::move(*glob));
  }
  return condition;
}

std::optional<HttpDestination> read_webhook(const Value& notify) {
  if (!notify.expect_keys({"url", "headers", "tls", "timeout"})) return std::nullopt;
  HttpDestination webhook = read_destination(notify, "url");
  webhook.path_is_secret = true;
  return webhook;
}

void read_condition(const Value& when, Trigger& trigger) {
  if (when["metric"]) {
    trigger.when = read_metric_condition(when);
    return;
  }
  if (!when.expect_keys({"metric", "exception", "event", "exit", "symptom", "finding"})) return;
  int conditions = 0;
  if (const Value exception = when["exception"]) {
    trigger.when = ExceptionCondition{exception.text().value_or("")};
    ++conditions;
  }
  if (const Value event = when["event"]) {
    trigger.when = read_event_condition(event);
    ++conditions;
  }
  if (const Value exit = when["exit"]) {
    exit.choice<size_t>("exit", std::to_array<std::string_view>({"abnormal"}));
    trigger.when = AbnormalExit{};
    ++conditions;
  }
  if (const Value symptoms = when["symptom"]) {
    trigger.when = read_symptom_condition(symptoms);
    ++conditions;
  }
  if (const Value kinds = when["finding"]) {
    trigger.when = read_finding_condition(kinds);
    ++conditions;
  }
  if (conditions != 1)
    when.error("needs exactly one of `finding`, `symptom`, `metric`, `exception`, `event` and `exit`");
}

}  // namespace

Trigger read_trigger(const Value& value) {
  Trigger trigger{.name = value.name()};
  if (!value.expect_keys({"match", "when", "dump", "start", "notify", "after", "cooldown", "max_per_hour"}))
    return trigger;
  trigger.match = read_match(value["match"]);
  read_condition(value.required("when"), trigger);
  assign(trigger.dump, value["dump"].text());
  trigger.start = value["start"].texts();
  trigger.notify = read_webhook(value["notify"]);
  assign(trigger.after, value["after"].duration(0, hour));
  assign(trigger.cooldown, value["cooldown"].duration(0));
  assign(trigger.max_per_hour, value["max_per_hour"].integer(1, 3600));
  if (!value["dump"] && !value["start"] && !value["notify"])
    value.error("does nothing; give it `dump`, `start` or `notify`");
  if (value["start"].is(Node::Kind::list) && value["start"].items().empty())
    value["start"].error("names no policy");
  if (value["after"] && !value["dump"]) value["after"].error("delays the dump, so it needs `dump`");
  if (value["start"] && std::holds_alternative<AbnormalExit>(trigger.when)) {
    value["start"].error("cannot start a policy on a process that has exited");
  }
  return trigger;
}

}  // namespace ep::config
