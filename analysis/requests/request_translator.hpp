#pragma once

#include <optional>
#include <unordered_map>

#include "analysis/events/requests.hpp"
#include "analysis/requests/route_table.hpp"

namespace ep::analysis {

// Whether DiagnosticSource sent this event for the preset requests. Such an event holds raw paths and SQL,
// so it must reach no sink, of any policy.
bool is_raw_request_event(const nettrace::Event& event);

// Turns those events, in time order, into Request and Call events. config/request_specs.cpp asks for them.
class RequestTranslator {
 public:
  // Nothing for an event that only begins something, or whose start is not known.
  std::optional<nettrace::EncodedEvent> translate(const nettrace::Event& event, Nanos utc_offset);

 private:
  class Arguments;
  struct Begun {
    Timestamp time = 0;
    std::string target;
  };

  void begin(const std::string& id, Begun begun);
  bool calls_itself(const Arguments& arguments) const;
  std::optional<Request> end_request(const Arguments& arguments, Timestamp time, Nanos utc_offset);
  std::optional<Call> end_call(const Arguments& arguments, Timestamp time);

  RouteTable routes_;
  int64_t own_port_ = 0;                          // of the latest request
  std::unordered_map<std::string, Begun> begun_;  // requests and calls, by their ids
};

}  // namespace ep::analysis
