#include "daemon/recording/selection.hpp"

#include <algorithm>

#include "analysis/events/runtime_events.hpp"
#include "base/text.hpp"
#include "nettrace/limits.hpp"

namespace ep::daemon {
namespace {

using nettrace::Kind;

// Among the text fields at the start of a payload, the index of the one that names a meter, listener or
// activity source.
std::optional<size_t> source_name_position(const nettrace::EventType& type) {
  for (size_t i = 0; i < type.fields.size() && type.fields[i].type == nettrace::FieldType::text; ++i) {
    if (type.fields[i].name == "SourceName" || type.fields[i].name == "meterName") return i;
  }
  return std::nullopt;
}

}  // namespace

Selection::Selection(const config::Plan& plan, size_t index, const std::vector<config::Provider>& request,
                     bool with_rundown)
    : keeps_all_(false), with_rundown_(with_rundown), wanted_(plan.sessions[index].wanted) {
  std::erase_if(wanted_, [&](const config::Provider& provider) {
    return std::ranges::count(request, provider.name, &config::Provider::name) == 0;
  });
  for (size_t other = 0; other < plan.sessions.size(); ++other) {
    for (const config::Provider& provider : plan.sessions[other].wanted) {
      if (other < index) taken_elsewhere_.push_back(provider);
      asked_for_sampler_ = asked_for_sampler_ || provider.name == nettrace::sampler_provider;
    }
  }
}

Selection::Selection(const std::vector<config::Provider>& log_requests)
    : keeps_all_(false), wanted_(log_requests), log_rules_(log_requests.begin(), log_requests.end()) {}

Selection::Selection(config::SharedProvider which, const config::Provider& request)
    : keeps_all_(false), wanted_{request} {
  for (const std::string& name : config::shared_source_names(which, request)) {
    const bool of_activities = name.starts_with(config::activity_source_prefix);
    (of_activities ? activity_sources_ : other_sources_)
        .push_back(lowercase(name.substr(of_activities ? config::activity_source_prefix.size() : 0)));
  }
}

const std::vector<std::string>& Selection::sources_of(const nettrace::EventType& type) const {
  return type.fields.size() > 1 && type.fields[1].name == "ActivityName" ? activity_sources_ : other_sources_;
}

// Before .NET 10 the runtime cannot filter by id, so a request causes every event of its keywords.
bool Selection::is_caused(const nettrace::EventType& type) const {
  return std::ranges::any_of(wanted_, [&](config::Provider provider) {
    provider.events = {};
    return type.provider != nettrace::rundown_provider &&
           config::wants(provider, {type.provider, type.id, type.keywords, type.level});
  });
}

uint64_t Selection::events_caused(const nettrace::Block& block) {
  if (keeps_all_) return block.events;
  uint64_t events = 0;
  if (names_sources() || !log_rules_.empty()) {
    for (nettrace::RowReader rows(block); rows.next();) {
      const Verdict found = verdict(*rows.row().type);
      if (found == Verdict::keep || (found == Verdict::look_closer && keeps(rows.row(), {}))) ++events;
    }
    return events;
  }
  for (const auto [type_id, count] : block.type_counts) {
    if (is_caused(*(*block.types)[type_id])) events += count;
  }
  return events;
}

void Selection::look_up(const nettrace::EventType& type) {
  if (verdicts_.size() > nettrace::max_type_id) verdicts_.clear();
  auto known = verdicts_.find(type.key);
  if (known == verdicts_.end()) known = verdicts_.emplace(type.key, judge(type)).first;
  last_key_ = type.key;
  last_verdict_ = known->second;
}

Selection::Verdict Selection::judge(const nettrace::EventType& type) const {
  if (keeps_all_ || type.provider == "Unknown") return Verdict::keep;
  if (type.provider == nettrace::rundown_provider) return with_rundown_ ? Verdict::keep : Verdict::drop;
  // Readers trust the events of our own provider, so an app may not send any under that name.
  if (type.provider == nettrace::own_provider) return Verdict::drop;
  const config::EventDescription description{type.provider, type.id, type.keywords, type.level};
  const auto wants = [&](const config::Provider& provider) { return config::wants(provider, description); };
  if (std::ranges::none_of(wanted_, wants) || std::ranges::any_of(taken_elsewhere_, wants))
    return Verdict::drop;
  const bool of_suspension = type.kind >= Kind::suspend_begin && type.kind <= Kind::restart_end;
  if (of_suspension && !asked_for_sampler_) return Verdict::look_closer;
  if (!log_rules_.empty()) return Verdict::look_closer;
  if (!names_sources() || !source_name_position(type)) return Verdict::keep;
  return std::ranges::count(sources_of(type), "*") > 0 ? Verdict::keep : Verdict::look_closer;
}

bool Selection::names_wanted_source(const nettrace::Event& event) const {
  Cursor in(event.payload);
  for (size_t before = source_name_position(*event.type).value_or(0); before > 0; --before) in.utf16z();
  const std::string name = lowercase(in.text16z());
  return std::ranges::any_of(sources_of(*event.type),
                             [&](const std::string& glob) { return glob_match(glob, name); });
}

// A scope has a category but no level, and the app sends it if the category is on at all.
bool Selection::is_wanted_record(const nettrace::Event& event) {
  if (!fields_.read(event) || fields_.find("LoggerName") == nullptr) return true;
  const nettrace::Value* number = fields_.find("Level");
  const auto level = number != nullptr
                         ? static_cast<config::LogLevel>(std::min<uint64_t>(number->as_unsigned(), 5))
                         : config::LogLevel::critical;
  const std::string category = fields_.text("LoggerName");
  return std::ranges::any_of(log_rules_,
                             [&](const config::LogRules& rules) { return rules.allows(category, level); });
}

bool Selection::keeps(const nettrace::Event& event, const SamplerWindows& sampling) {
  if (!log_rules_.empty()) return is_wanted_record(event);
  switch (event.type->kind) {
    case Kind::suspend_begin: {
      const bool is_ours = analysis::decode_suspend_begin(event).for_sampler && sampling.contains(event.time);
      if (sampling_threads_.size() > 64) sampling_threads_.clear();
      if (is_ours) {
        sampling_threads_.insert(event.thread);
      } else {
        sampling_threads_.erase(event.thread);
      }
      return !is_ours;
    }
    case Kind::suspend_end:
    case Kind::restart_begin:
      return !sampling_threads_.contains(event.thread);
    case Kind::restart_end:
      return sampling_threads_.erase(event.thread) == 0;
    default:
      return names_wanted_source(event);
  }
}

}  // namespace ep::daemon
