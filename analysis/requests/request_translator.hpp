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
  struct BegunRequest {
    Timestamp time = 0;
    uint64_t thread = 0;
    Timestamp thread_left_at = never;  // for another request
  };
  struct BegunCall {
    Timestamp time = 0;
    Call call;
  };
  struct LastStatement {
    Timestamp time = 0;  // its end
    Nanos duration = 0;
    std::string trace_id;
  };

  void begin_request(const std::string& id, const nettrace::Event& event);
  void begin_call(const Arguments& arguments, Timestamp time);
  bool calls_itself(const Arguments& arguments) const;
  std::optional<Request> end_request(const Arguments& arguments, Timestamp time, Nanos utc_offset);
  std::optional<Call> end_call(const Arguments& arguments, Timestamp time);
  std::optional<Call> end_npgsql_command(const Arguments& arguments, Timestamp time);

  RouteTable routes_;
  bool calls_have_activities_ = false;  // on .NET 6 they have none, unless the app traces them
  int64_t own_port_ = 0;                // of the latest request
  std::unordered_map<std::string, BegunRequest> requests_;      // by id
  std::unordered_map<std::string, BegunCall> calls_;            // by id
  std::unordered_map<uint64_t, std::string> latest_requests_;   // ids, by the thread that began them
  std::unordered_map<std::string, LastStatement> connections_;  // Npgsql's, by id
};

}  // namespace ep::analysis
