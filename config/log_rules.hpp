// The rules of Microsoft-Extensions-Logging's FilterSpecs. A process has one set of them, and some texts make
// the app throw. So a policy's text is never sent: the app gets plain prefixes that cover all policies, and
// each recording then keeps what its own rules allow.
#pragma once

#include "base/result.hpp"
#include "config/config.hpp"

namespace ep::config {

class LogRules {
 public:
  explicit LogRules(const Provider& request);

  bool allows(std::string_view category, LogLevel level) const;
  // The most verbose level that the rules matching this prefix allow. Of those without a `*`, only the
  // longest counts.
  LogLevel level_below(std::string_view prefix) const;
  std::vector<std::string> prefixes() const;
  bool uses_app_filters() const { return uses_app_filters_; }

 private:
  struct Rule {
    std::string pattern;  // in lower case, without the `*` that ends every pattern
    LogLevel level = LogLevel::none;
  };

  std::vector<Rule> rules_;
  bool uses_app_filters_ = false;
};

// The request for a policy's `logs`.
Provider log_request(const std::map<std::string, LogLevel>& levels);
Status check_log_category(std::string_view glob);

// The provider that serves all these requests, for an app that has made its first logger.
Provider merge_log_requests(const std::vector<Provider>& requests);

// Up to .NET 10, an app that has not yet made its first logger reads a list of rules as one category, and
// then sends nothing. This returns a request without a list. is_covered_before_first_logger() says whether it
// brings every record that `merged` would.
Provider before_first_logger(const Provider& merged);
// Whether before_first_logger() brings every record that `merged` does. It cannot bring the level Trace, or
// rules that follow UseAppFilters.
bool is_covered_before_first_logger(const Provider& merged);

}  // namespace ep::config
