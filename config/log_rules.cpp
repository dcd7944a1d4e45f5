#include "config/log_rules.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "config/providers.hpp"

namespace ep::config {
namespace {

constexpr std::string_view app_filters_word = "UseAppFilters";
constexpr std::array<std::string_view, 6> log_level_words{"Trace",   "Debug", "Information",
                                                          "Warning", "Error", "Critical"};

// A rule that names no level has the session's.
LogLevel log_level_of(Level level) {
  return static_cast<LogLevel>(6 - static_cast<int>(effective_level(level)));
}

Level session_level_for(LogLevel level) {
  return static_cast<Level>(std::clamp(6 - static_cast<int>(level), 1, 5));
}

std::optional<LogLevel> parse_log_level(std::string_view text) {
  if (text.size() == 1 && text[0] >= '0' && text[0] <= '6') return static_cast<LogLevel>(text[0] - '0');
  const auto* word = std::ranges::find(log_level_words, text);
  if (word == log_level_words.end()) return std::nullopt;
  return static_cast<LogLevel>(word - log_level_words.data());
}

std::string_view before_star(std::string_view pattern) {
  return pattern.substr(0, pattern.find('*'));
}

std::string_view filter_specs_of(const Provider& provider) {
  const auto found = provider.arguments.find(argument_name::log_rules);
  return found == provider.arguments.end() ? std::string_view() : found->second;
}

}  // namespace

LogRules::LogRules(const Provider& request) {
  const LogLevel usual = log_level_of(request.level);
  const std::string_view text = filter_specs_of(request);
  if (text.empty()) rules_.push_back({"", usual});
  bool is_first = true;
  for (const std::string_view item : split(text, ';')) {
    if (item.empty()) continue;
    if (std::exchange(is_first, false) && lowercase(item) == lowercase(app_filters_word)) {
      uses_app_filters_ = true;
      continue;
    }
    const size_t colon = std::min(item.find(':'), item.size());
    std::string_view name = item.substr(0, colon);
    const std::string_view word = item.substr(std::min(colon + 1, item.size()));
    const std::optional<LogLevel> level = word.empty() ? usual : parse_log_level(word);
    if (name.empty() || !level) continue;
    while (name.ends_with('*')) name.remove_suffix(1);
    rules_.push_back({lowercase(name), *level});
  }
  std::ranges::stable_sort(rules_, {}, [](const Rule& rule) { return rule.pattern.size(); });
}

// The longest pattern that matches decides, as in the app.
bool LogRules::allows(std::string_view category, LogLevel level) const {
  const std::string name = lowercase(category);
  for (auto rule = rules_.rbegin(); rule != rules_.rend(); ++rule) {
    const bool has_star = rule->pattern.find('*') != std::string::npos;
    if (has_star ? glob_match(rule->pattern, name) : name.starts_with(rule->pattern))
      return level >= rule->level;
  }
  return uses_app_filters_;
}

LogLevel LogRules::level_below(std::string_view prefix) const {
  // A rule that is sent replaces the app's own levels, which are unknown. Information is the usual one.
  LogLevel plain = uses_app_filters_ ? LogLevel::information : LogLevel::none;
  LogLevel starred = LogLevel::none;
  for (const Rule& rule : rules_) {
    const std::string_view start = before_star(rule.pattern);
    if (!prefix.starts_with(start)) continue;
    if (start.size() == rule.pattern.size()) {
      plain = rule.level;
    } else {
      starred = std::min(starred, rule.level);
    }
  }
  return std::min(plain, starred);
}

std::vector<std::string> LogRules::prefixes() const {
  std::vector<std::string> all;
  all.reserve(rules_.size());
  for (const Rule& rule : rules_) all.emplace_back(before_star(rule.pattern));
  return all;
}

Provider log_request(const std::map<std::string, LogLevel>& levels) {
  constexpr uint64_t json_message_keyword = 0x8;
  std::vector<std::string> rules;
  rules.reserve(levels.size());
  for (const auto& [glob, level] : levels)
    rules.push_back(fmt::format("{}:{}", glob, static_cast<int>(level)));
  return {provider_name::logging,
          json_message_keyword,
          Level::verbose,
          {{argument_name::log_rules, join(rules, ";")}}};
}

Status check_log_category(std::string_view glob) {
  if (!glob.empty() && glob.find_first_of(":;=\"\r\n?") == std::string_view::npos) return {};
  return fail("'{}' is not a category, nor a glob such as Shop.*; it cannot hold any of :;=?\"", glob);
}

Provider merge_log_requests(const std::vector<Provider>& requests) {
  Provider merged{.name = provider_name::logging, .keywords = 0};
  std::vector<LogRules> all;
  std::set<std::string> prefixes;
  for (const Provider& request : requests) {
    merged.keywords |= request.keywords;
    for (std::string& prefix : all.emplace_back(request).prefixes()) prefixes.insert(std::move(prefix));
  }
  std::vector<std::string> items;
  if (std::ranges::any_of(all, &LogRules::uses_app_filters)) items.emplace_back(app_filters_word);
  LogLevel most_verbose = LogLevel::critical;
  for (const std::string& prefix : prefixes) {
    LogLevel level = LogLevel::none;
    for (const LogRules& rules : all) level = std::min(level, rules.level_below(prefix));
    most_verbose = std::min(most_verbose, level);
    items.push_back(fmt::format("{}:{}", prefix.empty() ? "*" : prefix, static_cast<int>(level)));
  }
  merged.level = session_level_for(most_verbose);
  merged.arguments[argument_name::log_rules] = items.empty() ? "*:6" : join(items, ";");
  return merged;
}

bool is_covered_before_first_logger(const Provider& merged) {
  const LogRules rules(merged);
  const std::vector<std::string> prefixes = rules.prefixes();
  if (rules.uses_app_filters()) return prefixes.empty();
  return std::ranges::none_of(
      prefixes, [&](const std::string& prefix) { return rules.level_below(prefix) == LogLevel::trace; });
}

Provider before_first_logger(const Provider& merged) {
  const LogRules rules(merged);
  const std::vector<std::string> prefixes = rules.prefixes();
  Provider early = merged;
  early.arguments.clear();
  if (rules.uses_app_filters()) {
    early.arguments[argument_name::log_rules] = app_filters_word;
  } else if (prefixes.size() == 1 && !prefixes.front().empty()) {
    early.arguments[argument_name::log_rules] = prefixes.front();
  }
  return early;
}

}  // namespace ep::config
