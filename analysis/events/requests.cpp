#include "analysis/events/requests.hpp"

#include <algorithm>

namespace ep::analysis {
namespace {

constexpr uint32_t request_event_id = 45;
constexpr uint32_t call_event_id = 46;
constexpr uint32_t log_event_id = 47;
constexpr auto call_kind_names = std::to_array<std::string_view>({"http", "db", "connection"});

nettrace::TypePtr request_event_type(uint32_t id, std::string_view name, std::string_view layout) {
  return nettrace::make_event_type(
      {.provider = nettrace::own_provider, .id = id, .name = name, .layout = layout});
}

Nanos read_duration(Cursor& in) {
  return std::clamp<Nanos>(in.read<Nanos>(), 0, 1000 * hour);
}

}  // namespace

std::string_view name_of(Call::Kind kind) {
  return call_kind_names.at(static_cast<size_t>(kind));
}

bool is_request(const nettrace::EventType& type) {
  return type.id == request_event_id && type.provider == nettrace::own_provider;
}

bool is_call(const nettrace::EventType& type) {
  return type.id == call_event_id && type.provider == nettrace::own_provider;
}

bool is_log_record(const nettrace::EventType& type) {
  return type.id == log_event_id && type.provider == nettrace::own_provider;
}

nettrace::EncodedEvent encode(const Request& request) {
  static const nettrace::TypePtr type = request_event_type(
      request_event_id, "Request",
      "text Route, u32 Status, i64 DurationNs, text TraceId, u64 StartThread, i64 StartThreadNs");
  nettrace::EncodedEvent event{type, {}};
  put_text16z(event.payload, request.route);
  put<uint32_t>(event.payload, request.status);
  put<Nanos>(event.payload, request.duration);
  put_text16z(event.payload, request.trace_id);
  put<uint64_t>(event.payload, request.start_thread);
  put<Nanos>(event.payload, request.start_thread_for);
  return event;
}

Request decode_request(const nettrace::Event& event) {
  Cursor in(event.payload);
  return {in.text16z(), in.u32(), read_duration(in), in.text16z(), in.read<uint64_t>(), read_duration(in)};
}

nettrace::EncodedEvent encode(const Call& call) {
  static const nettrace::TypePtr type = request_event_type(
      call_event_id, "Call",
      "text Kind, text Target, i64 DurationNs, bool Failed, text TraceId, bool TookOverConnection");
  nettrace::EncodedEvent event{type, {}};
  put_text16z(event.payload, name_of(call.kind));
  put_text16z(event.payload, call.target);
  put<Nanos>(event.payload, call.duration);
  put<uint32_t>(event.payload, call.failed ? 1 : 0);
  put_text16z(event.payload, call.trace_id);
  put<uint32_t>(event.payload, call.took_over_connection ? 1 : 0);
  return event;
}

Call decode_call(const nettrace::Event& event) {
  Cursor in(event.payload);
  const auto index =
      static_cast<size_t>(std::ranges::find(call_kind_names, in.text16z()) - call_kind_names.data());
  const auto kind = static_cast<Call::Kind>(index % call_kind_names.size());
  return {kind, in.text16z(), read_duration(in), in.u32() != 0, in.text16z(), in.u32() != 0};
}

nettrace::EncodedEvent encode(const LogRecord& record) {
  static const nettrace::TypePtr type =
      request_event_type(log_event_id, "Log",
                         "text level, text category, text message, i32 event_id, text arguments, "
                         "text exception_type, text exception, text trace_id, text span_id");
  nettrace::EncodedEvent event{type, {}};
  put_text16z(event.payload, log_level_names.at(record.level));
  put_text16z(event.payload, record.category);
  put_text16z(event.payload, record.message);
  put<int32_t>(event.payload, record.event_id);
  for (const std::string* text :
       {&record.arguments, &record.exception_type, &record.exception, &record.trace_id, &record.span_id})
    put_text16z(event.payload, *text);
  return event;
}

LogRecord decode_log_record(const nettrace::Event& event) {
  Cursor in(event.payload);
  const auto level =
      static_cast<size_t>(std::ranges::find(log_level_names, in.text16z()) - log_level_names.data());
  return {level % log_level_names.size(),
          in.text16z(),
          in.text16z(),
          in.read<int32_t>(),
          in.text16z(),
          in.text16z(),
          in.text16z(),
          in.text16z(),
          in.text16z()};
}

}  // namespace ep::analysis
