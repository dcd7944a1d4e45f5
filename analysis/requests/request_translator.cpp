#include "analysis/requests/request_translator.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <utility>

#include "analysis/requests/statements.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

constexpr std::string_view key_prefix = "ep_";
constexpr size_t max_begun = 10'000;
constexpr size_t max_id_bytes = 64;
constexpr Nanos tick = 100;
constexpr int64_t ticks_before_1970 = 621'355'968'000'000'000;
constexpr Nanos longest_believable = 1000 * hour;

// From a list such as "[db.system, postgresql],[db.statement, SELECT 1]", in which nothing is escaped.
std::string_view tag_value(std::string_view tags, std::string_view key) {
  const std::string start = fmt::format("[{}, ", key);
  const size_t at = tags.find(start);
  if (at == std::string_view::npos) return {};
  tags.remove_prefix(at + start.size());
  return tags.substr(0, std::min(tags.find("],["), tags.size() - 1));
}

// gRPC answers 200 and tells its own status in the Activity's tags. With these equivalents, the codes that
// are the server's fault are 500 or more.
std::optional<uint32_t> grpc_status_as_http(std::string_view tags) {
  constexpr auto by_code = std::to_array<uint32_t>(
      {200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401});
  const std::string_view digits = tag_value(tags, "grpc.status_code");
  size_t code = 0;
  if (std::from_chars(digits.begin(), digits.end(), code).ec != std::errc()) return std::nullopt;
  return code < by_code.size() ? by_code.at(code) : 500;
}

// The ends of the older entries fell between two windows, or were lost.
template <typename Map>
void make_room_in(Map& begun, Timestamp now) {
  if (begun.size() < max_begun) return;
  std::erase_if(begun, [&](const auto& entry) { return entry.second.time < now - 10 * second; });
  if (begun.size() >= max_begun / 2) begun.clear();
}

// A pool that has an idle connection gives it at once.
bool is_worth_keeping(const Call& call) {
  return call.kind != Call::Kind::connection || call.failed || call.duration >= millisecond;
}

}  // namespace

// The payload has a source's name, an event's name, and pairs of keys and values.
class RequestTranslator::Arguments {
 public:
  explicit Arguments(const nettrace::Event& event) {
    Cursor in(event.payload);
    in.utf16z();
    name_ = in.text16z();
    for (size_t count = in.u16(); count > 0 && in.ok(); --count) {
      const std::string key = in.text16z();
      values_[key.substr(std::min(key_prefix.size(), key.size()))] = in.text16z();
    }
  }

  bool is_named(std::string_view ending) const { return name_.ends_with(ending); }

  std::string_view text(std::string_view key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? std::string_view() : found->second;
  }

  int64_t number(std::string_view key) const {
    const std::string_view digits = text(key);
    int64_t value = 0;
    std::from_chars(digits.begin(), digits.end(), value);
    return std::max<int64_t>(value, 0);
  }

  std::string id(std::string_view key) const {
    const std::string_view value = text(key);
    return value.find_first_not_of('0') == std::string_view::npos ? "" : valid_utf8(value, max_id_bytes);
  }

  Nanos duration() const { return std::min(number("ticks"), longest_believable / tick) * tick; }
  std::string host() const { return fmt::format("{}:{}", valid_utf8(text("host"), 255), number("port")); }

  // A response's status is sent as a word. A call that failed has none.
  bool call_failed() const {
    constexpr auto failures = std::to_array<std::string_view>(
        {"", "InternalServerError", "NotImplemented", "BadGateway", "ServiceUnavailable", "GatewayTimeout"});
    return std::ranges::count(failures, text("status")) > 0;
  }

 private:
  std::string name_;
  std::map<std::string, std::string, std::less<>> values_;
};

bool is_raw_request_event(const nettrace::Event& event) {
  const nettrace::Kind kind = event.type->kind;
  if (kind != nettrace::Kind::diagnostic_event && kind != nettrace::Kind::activity_stop) return false;
  Cursor in(event.payload);
  in.utf16z();
  in.utf16z();
  return in.u16() > 0 && in.text16z().starts_with(key_prefix);
}

std::optional<nettrace::EncodedEvent> RequestTranslator::translate(const nettrace::Event& event,
                                                                   Nanos utc_offset) {
  const Arguments arguments(event);
  if (arguments.is_named(".BeginRequest")) {
    begin_request(arguments.id("id"), event);
  } else if (arguments.is_named(".Http.Request") || arguments.is_named("Before")) {
    begin_call(arguments, event.time);
  } else if (arguments.is_named(".EndRequest") || arguments.is_named(".UnhandledException")) {
    if (const auto request = end_request(arguments, event.time, utc_offset)) return encode(*request);
  } else if (const auto call = end_call(arguments, event.time); call && is_worth_keeping(*call)) {
    return encode(*call);
  }
  return std::nullopt;
}

// Without a trace id, such a call would be counted as a part of the requests that ran beside its own.
bool RequestTranslator::calls_itself(const Arguments& arguments) const {
  const std::string_view host = arguments.text("host");
  return arguments.number("port") == own_port_ &&
         (host == "127.0.0.1" || host == "localhost" || host == "[::1]");
}

void RequestTranslator::begin_request(const std::string& id, const nettrace::Event& event) {
  make_room_in(requests_, event.time);
  if (latest_requests_.size() >= max_begun) latest_requests_.clear();
  const auto earlier = requests_.find(std::exchange(latest_requests_[event.thread], id));
  if (earlier != requests_.end()) earlier->second.thread_left_at = event.time;
  requests_[id] = {event.time, event.thread};
}

void RequestTranslator::begin_call(const Arguments& arguments, Timestamp time) {
  Call call{.trace_id = arguments.id("trace")};
  if (arguments.is_named(".WriteCommandBefore")) {
    call.kind = Call::Kind::db;
    call.target = without_literals(arguments.text("sql"));
  } else if (arguments.is_named(".WriteConnectionOpenBefore")) {
    call.kind = Call::Kind::connection;
    call.target = connection_target;
  } else {
    // An HTTP call with an Activity tells of its start at its end.
    if (call.trace_id.empty() ? calls_itself(arguments) : calls_have_activities_) return;
    call.target = arguments.host();
  }
  make_room_in(calls_, time);
  calls_[arguments.id("id")] = {time, std::move(call)};
}

std::optional<Request> RequestTranslator::end_request(const Arguments& arguments, Timestamp time,
                                                      Nanos utc_offset) {
  own_port_ = arguments.number("port");
  Request request{.status = static_cast<uint32_t>(std::min<int64_t>(arguments.number("status"), 999)),
                  .trace_id = arguments.id("trace")};
  if (const auto entry = requests_.extract(arguments.id("id"))) {
    const BegunRequest& begun = entry.mapped();
    request.duration = std::max<Nanos>(time - begun.time, 0);
    request.start_thread = begun.thread;
    request.start_thread_for = std::min(begun.thread_left_at, time) - begun.time;
  } else {
    const int64_t ticks = (time + utc_offset) / tick + ticks_before_1970 - arguments.number("start");
    if (ticks > longest_believable / tick) return std::nullopt;
    request.duration = std::max<int64_t>(ticks, 0) * tick;
  }
  constexpr uint32_t client_went_away = 499;
  if (arguments.is_named(".UnhandledException") && request.status < client_went_away) request.status = 500;
  request.route = routes_.name(arguments.text("method"), arguments.text("path"), arguments.text("values"),
                               request.status);
  if (request.status == 200) request.status = grpc_status_as_http(arguments.text("tags")).value_or(200);
  return request;
}

std::optional<Call> RequestTranslator::end_call(const Arguments& arguments, Timestamp time) {
  using enum Call::Kind;
  const std::string trace = arguments.id("trace");
  if (arguments.is_named(".HttpRequestOut.Stop")) {
    calls_have_activities_ = true;
    return Call{http, arguments.host(), arguments.duration(), arguments.call_failed(), trace};
  }
  if (!arguments.text("id").empty()) {
    auto begun = calls_.extract(arguments.id("id"));
    if (!begun) return std::nullopt;
    Call& call = begun.mapped().call;
    if (call.kind == http && calls_have_activities_ && !call.trace_id.empty()) return std::nullopt;
    call.duration = time - begun.mapped().time;
    call.failed = call.kind == http ? arguments.call_failed() : arguments.is_named("Error");
    return std::move(call);
  }
  // The rest is from EF Core, or from Npgsql. EF Core repeats what these drivers report themselves.
  const std::string_view driver = arguments.text("class");
  if (driver.starts_with("Microsoft.Data.SqlClient.") || driver == "Npgsql.NpgsqlCommand")
    return std::nullopt;
  const bool failed = arguments.is_named("Error");
  if (arguments.is_named(".CommandExecuted") || arguments.is_named(".CommandError"))
    return Call{db, without_literals(arguments.text("sql")), arguments.duration(), failed, trace};
  if (arguments.is_named(".ConnectionOpened") || arguments.is_named(".ConnectionError"))
    return Call{connection, std::string(connection_target), arguments.duration(), failed, trace};
  return end_npgsql_command(arguments, time);
}

std::optional<Call> RequestTranslator::end_npgsql_command(const Arguments& arguments, Timestamp time) {
  const std::string_view tags = arguments.text("tags");
  std::string_view sql = tag_value(tags, "db.query.text");
  if (sql.empty()) sql = tag_value(tags, "db.statement");
  if (sql.empty()) return std::nullopt;
  const bool failed = arguments.text("status") == "Error" || tag_value(tags, "otel.status_code") == "ERROR";
  // A command without a parent has a trace of its own, which no request shares.
  Call call{Call::Kind::db, without_literals(sql), arguments.duration(), failed,
            arguments.id("parent").empty() ? "" : arguments.id("trace")};

  // Npgsql does not report a wait for its pool. But a pool with room lets a connection rest between two
  // users.
  std::string_view id = tag_value(tags, "db.npgsql.connection_id");
  if (id.empty()) id = tag_value(tags, "db.connection_id");
  if (id.empty()) return call;
  make_room_in(connections_, time);
  const LastStatement last =
      std::exchange(connections_[valid_utf8(id, max_id_bytes)], {time, call.duration, call.trace_id});
  const Nanos rest = time - call.duration - last.time;
  call.took_over_connection = last.trace_id != call.trace_id && std::abs(rest) < last.duration / 20;
  return call;
}

}  // namespace ep::analysis
