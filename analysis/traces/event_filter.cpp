#include "analysis/traces/event_filter.hpp"

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "nettrace/limits.hpp"

namespace ep::analysis {

Result<EventFilter> EventFilter::make(const EventChoice& choice) {
  EventFilter filter;
  filter.is_everything_ = choice.is_everything();
  std::ranges::transform(choice.providers, std::back_inserter(filter.providers_), lowercase);
  std::ranges::transform(choice.events, std::back_inserter(filter.events_), lowercase);
  for (const std::string& condition : choice.conditions) {
    const size_t equals = condition.find('=');
    if (equals == 0 || equals == std::string::npos)
      return Error{
          fmt::format("--where {}: expected FIELD=GLOB, such as 'ExceptionType=*Timeout*'", condition),
          EINVAL};
    filter.conditions_.push_back({lowercase(condition.substr(0, equals)), condition.substr(equals + 1)});
  }
  return filter;
}

bool EventFilter::matches(const nettrace::EventType& type) const {
  const auto any_matches = [](const std::vector<std::string>& globs, const std::string& text) {
    return globs.empty() ||
           std::ranges::any_of(globs, [&](const std::string& glob) { return glob_match(glob, text); });
  };
  return any_matches(providers_, lowercase(type.provider)) &&
         (any_matches(events_, lowercase(type.name)) ||
          std::ranges::count(events_, std::to_string(type.id)) > 0);
}

bool EventFilter::matches(const nettrace::Event& event) {
  if (event.type->kind == nettrace::Kind::own_gap) return true;
  if (verdicts_.size() > nettrace::max_type_id) verdicts_.clear();
  const auto [verdict, is_new] = verdicts_.try_emplace(event.type->key);
  if (is_new) verdict->second = matches(*event.type);
  if (!verdict->second || conditions_.empty()) return verdict->second;
  return payload_.read(event) && std::ranges::all_of(conditions_, [&](const Condition& condition) {
           const auto value = std::ranges::find_if(payload_.values(), [&](const nettrace::Value& one) {
             return one.shape == nettrace::Value::Shape::scalar &&
                    lowercase(one.field->name) == condition.field;
           });
           return value != payload_.values().end() && glob_match(condition.glob, value->as_text());
         });
}

}  // namespace ep::analysis
