#include "daemon/control/trace_access.hpp"

#include <nlohmann/json.hpp>

namespace ep::daemon {
namespace {

std::string compact_json(const nlohmann::json& message) {
  return message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::string encode(const TailQuery& query) {
  return compact_json({{"policies", query.policies},
                       {"providers", query.events.providers},
                       {"events", query.events.events},
                       {"conditions", query.events.conditions}});
}

Result<TailQuery> parse_tail_query(std::string_view json) {
  try {
    const nlohmann::json message = nlohmann::json::parse(json);
    TailQuery query;
    message.at("policies").get_to(query.policies);
    message.at("providers").get_to(query.events.providers);
    message.at("events").get_to(query.events.events);
    message.at("conditions").get_to(query.events.conditions);
    return query;
  } catch (const nlohmann::json::exception& exception) {
    return fail("not a request for a tail: {}", exception.what());
  }
}

std::string encode(const Holdings& holdings) {
  nlohmann::json list = nlohmann::json::array();
  for (const SinkHolding& holding : holdings) {
    nlohmann::json traces = nlohmann::json::array();
    for (const sinks::RingCopy::Trace& trace : holding.ring.traces)
      traces.push_back({{"path", trace.path}, {"offset", trace.offset}, {"size", trace.size}});
    list.push_back({{"sink", holding.sink},
                    {"directory", holding.directory},
                    {"ring", traces},
                    {"problem", holding.ring.problem}});
  }
  return compact_json(list);
}

Result<Holdings> parse_holdings(std::string_view json) {
  try {
    Holdings holdings;
    for (const nlohmann::json& entry : nlohmann::json::parse(json)) {
      SinkHolding& holding = holdings.emplace_back(
          SinkHolding{entry.at("sink"), entry.at("directory"), {{}, entry.at("problem")}});
      for (const nlohmann::json& trace : entry.at("ring"))
        holding.ring.traces.push_back({trace.at("path"), trace.at("offset"), trace.at("size")});
    }
    return holdings;
  } catch (const nlohmann::json::exception& exception) {
    return fail("not an answer of eventpiped's: {}", exception.what());
  }
}

}  // namespace ep::daemon
