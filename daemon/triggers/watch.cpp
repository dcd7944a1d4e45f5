#include "daemon/triggers/watch.hpp"

#include <algorithm>

#include "analysis/events/runtime_events.hpp"
#include "analysis/metrics/app_text.hpp"
#include "analysis/metrics/process_metrics.hpp"
#include "base/text.hpp"

namespace ep::triggers {
namespace {

// For `exception` and `event`. A reason names only the type: a message or a field may be one that the ring's
// own policy redacts.
class EventWatch : public Watch {
 public:
  EventWatch(config::Trigger trigger, Met met) : trigger_(std::move(trigger)), met_(std::move(met)) {}

  void observe(metrics::Source source, const nettrace::Batch& batch) override {
    metrics::for_each_event(
        batch.block, [&](const nettrace::EventType& type) { return concerns(trigger_, type); },
        [&](const nettrace::Event& event) {
          Sighting sighting{.time = event.time};
          if (!matches(event, sighting)) return;
          // By type, as two recordings may have only some types in common.
          const auto [entry, is_new] = seen_.try_emplace(event.type->key);
          Seen& seen = entry->second;
          if (is_new) seen.name = metrics::publishable(event.type->provider + "/" + event.type->name);
          seen.copies.offer(source, sighting, [&](const Sighting& first) { report(seen, first); });
        });
  }

  void end(metrics::Source source) override {
    for (auto& keyed : seen_) {
      Seen& seen = keyed.second;
      seen.copies.end(source, [&](const Sighting& first) { report(seen, first); });
    }
  }

 private:
  struct Sighting {
    Timestamp time = 0;
    std::string exception;
  };
  struct Seen {
    std::string name;
    metrics::SingleCopy<Sighting> copies;
  };

  bool matches(const nettrace::Event& event, Sighting& sighting) {
    if (const auto* exception = std::get_if<config::ExceptionCondition>(&trigger_.when)) {
      sighting.exception = to_utf8(analysis::decode_exception(event).type);
      return glob_match(exception->type, sighting.exception);
    }
    const config::StringMap& fields = std::get<config::EventCondition>(trigger_.when).fields;
    if (fields.empty()) return true;
    return payload_.read(event) && std::ranges::all_of(fields, [&](const auto& field) {
             return has_field(field.first, field.second);
           });
  }

  // DiagnosticSource sends its properties as a list of Key and Value.
  bool has_field(const std::string& name, const std::string& pattern) const {
    bool after_key = false;
    for (const nettrace::Value& value : payload_.values()) {
      if (value.shape != nettrace::Value::Shape::scalar) continue;
      const bool named = value.field->name == name || (after_key && value.field->name == "Value");
      if (named && glob_match(pattern, value.as_text())) return true;
      after_key = value.field->name == "Key" && value.as_text() == name;
    }
    return false;
  }

  void report(const Seen& seen, const Sighting& sighting) const {
    met_([&] {
      return sighting.exception.empty()
                 ? fmt::format("the event {} was raised", seen.name)
                 : fmt::format("{} was thrown", metrics::publishable(sighting.exception));
    });
  }

  config::Trigger trigger_;
  Met met_;
  nettrace::PayloadReader payload_;
  std::map<uint64_t, Seen> seen_;  // by EventType::key
};

}  // namespace

bool concerns(const config::Trigger& trigger, const nettrace::EventType& type) {
  if (const auto* metric = std::get_if<config::MetricCondition>(&trigger.when))
    return metrics::Extractor::reads(type, metric->metric);
  if (const auto* event = std::get_if<config::EventCondition>(&trigger.when))
    return glob_match(event->provider, type.provider) && glob_match(event->name, type.name);
  return std::holds_alternative<config::ExceptionCondition>(trigger.when) &&
         type.kind == nettrace::Kind::exception_thrown;
}

std::unique_ptr<Watch> make_watch(const config::Trigger& trigger, Watch::Met met) {
  if (const auto* metric = std::get_if<config::MetricCondition>(&trigger.when))
    return make_metric_watch(*metric, std::move(met));
  return std::make_unique<EventWatch>(trigger, std::move(met));
}

}  // namespace ep::triggers
