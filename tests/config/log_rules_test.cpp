#include "config/log_rules.hpp"

#include <algorithm>
#include <random>

#include "base/text.hpp"
#include "config/providers.hpp"
#include "tests/catch.hpp"

namespace ep::config {
namespace {

Provider log_request(const std::string& specs, Level level = Level::informational) {
  return {provider_name::logging, 4, level, {{argument_name::log_rules, specs}}};
}

std::string sent_specs(const Provider& sent) {
  const auto found = sent.arguments.find(argument_name::log_rules);
  return found == sent.arguments.end() ? "" : found->second;
}

// What an app does with plain prefixes, written apart from LogRules: the longest that matches decides.
bool app_sends(const Provider& sent, const std::string& category, int level) {
  const int session_level = 6 - static_cast<int>(sent.level);
  const std::string specs = sent_specs(sent);
  if (specs.empty()) return level >= session_level;
  size_t longest = 0;
  int least = 6;
  for (const std::string_view item : split(specs, ';')) {
    const auto parts = split(item, ':');
    const std::string_view prefix = parts[0] == "*" ? "" : parts[0];
    if (!lowercase(category).starts_with(lowercase(prefix)) || prefix.size() < longest) continue;
    longest = prefix.size();
    least = parts.size() > 1 ? std::stoi(std::string(parts[1])) : session_level;
  }
  return level >= least;
}

// An app throws at a name with two stars.
bool has_only_a_lone_star(const std::string& specs) {
  const auto is_plain = [](std::string_view item) {
    return item.starts_with("*:") || item.find('*') == std::string_view::npos;
  };
  return std::ranges::count(specs, '*') <= 1 && std::ranges::all_of(split(specs, ';'), is_plain);
}

class RandomRules {
 public:
  explicit RandomRules(uint32_t seed) : random_(seed) {}

  std::string category() { return some_of({"a", "B", "."}, 4); }
  std::vector<Provider> requests() {
    std::vector<Provider> all(1 + random_() % 3);
    for (Provider& request : all) {
      std::string specs = random_() % 10 == 0 ? "UseAppFilters;" : "";
      for (auto rules = random_() % 4; rules > 0; --rules) {
        specs += some_of({"a", "A", "b", ".", "*", "*"}, 4);
        specs +=
            some_of({":0", ":2", ":6", ":Debug", ":Warning", ":Critical", ":", ":loud", ":*", ":1:2"}, 1);
        specs += some_of({";", ";", ";", ";;"}, 2);
      }
      request = log_request(specs, static_cast<Level>(random_() % 6));
    }
    return all;
  }

 private:
  std::string some_of(const std::vector<const char*>& parts, uint32_t most) {
    std::string text;
    for (auto count = random_() % (most + 1); count > 0; --count) text += parts[random_() % parts.size()];
    return text;
  }

  std::mt19937 random_;
};

}  // namespace

TEST_CASE("log rules go by the longest pattern, in any letter case") {
  const LogRules rules(log_request("Shop.Db:Error;*:Warning;shop:Debug;*.Http.*.Client*:0;Quiet:6"));
  CHECK(rules.allows("Shop.Cart", LogLevel::debug));
  CHECK(!rules.allows("Shop.Cart", LogLevel::trace));
  CHECK(rules.allows("SHOP.DB.Pool", LogLevel::error));
  CHECK(!rules.allows("Shop.Db.Pool", LogLevel::warning));
  CHECK(rules.allows("Other", LogLevel::warning));
  CHECK(!rules.allows("Other", LogLevel::information));
  CHECK(rules.allows("System.Http.Pay.Client", LogLevel::trace));
  CHECK(!rules.allows("Quiet", LogLevel::critical));
}

TEST_CASE("log rules without a level have the provider's, and those with a bad one are ignored") {
  for (const char* specs : {"", "Shop", "Shop:", "Shop*"}) {
    const LogRules rules(log_request(specs, Level::warning));
    CHECK(rules.allows("Shop", LogLevel::warning));
    CHECK(!rules.allows("Shop", LogLevel::information));
  }
  CHECK(!LogRules(log_request("Shop")).allows("Other", LogLevel::critical));
  CHECK(!LogRules(log_request("Shop:loud")).allows("Shop", LogLevel::critical));
  CHECK(LogRules(log_request("UseAppFilters;Shop:Error")).allows("Other", LogLevel::trace));
}

TEST_CASE("log requests are merged into plain prefixes, no wider than they must be") {
  const Provider merged =
      merge_log_requests({log_request("*:Error;Shop*Db*:Debug"), log_request("Web:Warning")});
  CHECK(sent_specs(merged) == "*:4;shop:1;web:3");
  CHECK(merged.level == Level::verbose);
  CHECK(before_first_logger(merged).arguments.empty());
  CHECK(is_covered_before_first_logger(merged));
  CHECK(sent_specs(before_first_logger(merge_log_requests({log_request("Web:Warning")}))) == "web");
  CHECK(!is_covered_before_first_logger(merge_log_requests({log_request("Web:Trace")})));
  CHECK(sent_specs(merge_log_requests({log_request("Web:3"), log_request("UseAppFilters")}))
            .starts_with("UseAppFilters;"));
}

TEST_CASE("whatever log rules are written, those that are sent are safe and cover them") {
  int covered = 0;
  for (uint32_t seed = 0; seed < 1000; ++seed) {
    RandomRules random(seed);
    const std::vector<Provider> requests = random.requests();
    const Provider merged = merge_log_requests(requests);
    const Provider early = before_first_logger(merged);
    CAPTURE(seed, sent_specs(merged), sent_specs(early));
    REQUIRE(has_only_a_lone_star(sent_specs(merged)));
    REQUIRE(sent_specs(early).find_first_of("*;:") == std::string::npos);
    const bool is_covered_early = is_covered_before_first_logger(merged);

    for (const Provider& request : requests) {
      const LogRules rules(request);
      if (rules.uses_app_filters()) continue;  // what it allows is up to the app
      for (int record = 0; record < 30; ++record) {
        const std::string category = random.category();
        const int level = record % 6;
        if (!rules.allows(category, static_cast<LogLevel>(level))) continue;
        ++covered;
        if (!app_sends(merged, category, level) || (is_covered_early && !app_sends(early, category, level)))
          FAIL(sent_specs(request) << " allows " << category << " at level " << level);
      }
    }
  }
  CHECK(covered > 5000);
}

}  // namespace ep::config
