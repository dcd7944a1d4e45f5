// Our events for the preset requests and for `logs`. docs/trace-files.md lists their fields.
#pragma once

#include <array>

#include "nettrace/own_events.hpp"

namespace ep::analysis {

// A request that the app served. The event's time is its end.
struct Request {
  std::string route;    // "GET /orders/{id}"
  uint32_t status = 0;  // for gRPC, the HTTP status that matches its own
  Nanos duration = 0;
  std::string trace_id;        // empty if the app gave it no Activity
  uint64_t start_thread = 0;   // 0 if the start was not seen
  Nanos start_thread_for = 0;  // until that thread began another request, or this one ended

  bool failed() const { return status >= 500; }
};

// A call that the app made to another service. The event's time is its end.
struct Call {
  enum class Kind : uint8_t { http, db, connection };  // the last is a wait for a database connection
  Kind kind = Kind::http;
  std::string target;  // a host and port, or a statement without its literals
  Nanos duration = 0;
  bool failed = false;
  std::string trace_id;
  bool took_over_connection = false;  // from another request's statement, which had only just ended
};
std::string_view name_of(Call::Kind kind);
constexpr std::string_view connection_target = "a database connection";

// By ILogger's LogLevel.
constexpr auto log_level_names =
    std::to_array<std::string_view>({"trace", "debug", "information", "warning", "error", "critical"});
constexpr size_t warning_log_level = 3;

struct LogRecord {
  size_t level = 0;
  std::string category;
  std::string message;
  int32_t event_id = 0;
  std::string arguments;  // a JSON object of texts
  std::string exception_type;
  std::string exception;  // with its message and stack
  std::string trace_id;
  std::string span_id;
};

bool is_request(const nettrace::EventType& type);
bool is_call(const nettrace::EventType& type);
bool is_log_record(const nettrace::EventType& type);

nettrace::EncodedEvent encode(const Request& request);
nettrace::EncodedEvent encode(const Call& call);
nettrace::EncodedEvent encode(const LogRecord& record);

Request decode_request(const nettrace::Event& event);
Call decode_call(const nettrace::Event& event);
LogRecord decode_log_record(const nettrace::Event& event);

}  // namespace ep::analysis
