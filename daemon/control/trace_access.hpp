// The messages of the verbs `tail` and `holdings`.
#pragma once

#include "daemon/service/holdings.hpp"

namespace ep::daemon {

struct TailQuery {
  std::vector<std::string> policies;
  analysis::EventChoice events;
};

std::string encode(const TailQuery& query);
Result<TailQuery> parse_tail_query(std::string_view json);

std::string encode(const Holdings& holdings);
Result<Holdings> parse_holdings(std::string_view json);

}  // namespace ep::daemon
