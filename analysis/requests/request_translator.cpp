#include "analysis/requests/request_translator.hpp"

#include <algorithm>
#include <charconv>
#include <map>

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
    begin(arguments.id("id"), {event.time, {}});
  } else if (arguments.is_named(".Http.Request")) {
    // A call within an Activity tells of its start at its end.
    if (arguments.id("trace").empty() && !calls_itself(arguments))
      begin(arguments.id("id"), {event.time, arguments.host()});
  } else if (arguments.is_named(".EndRequest") || arguments.is_named(".UnhandledException")) {
    if (const auto request = end_request(arguments, event.time, utc_offset)) return encode(*request);
  } else if (const auto call = end_call(arguments, event.time)) {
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

void RequestTranslator::begin(const std::string& id, Begun begun) {
  // The ends of the older ones fell between two windows, or were lost.
  if (begun_.size() >= max_begun) {
    std::erase_if(begun_, [&](const auto& entry) { return entry.second.time < begun.time - 10 * second; });
    if (begun_.size() >= max_begun / 2) begun_.clear();
  }
  begun_[id] = std::move(begun);
}

std::optional<Request> RequestTranslator::end_request(const Arguments& arguments, Timestamp time,
                                                      Nanos utc_offset) {
  own_port_ = arguments.number("port");
  Request request{.status = static_cast<uint32_t>(std::min<int64_t>(arguments.number("status"), 999)),
                  .trace_id = arguments.id("trace")};
  if (const auto begun = begun_.extract(arguments.id("id"))) {
    request.duration = std::max<Nanos>(time - begun.mapped().time, 0);
  } else {
    const int64_t ticks = (time + utc_offset) / tick + ticks_before_1970 - arguments.number("start");
    if (ticks > longest_believable / tick) return std::nullopt;
    request.duration = std::max<int64_t>(ticks, 0) * tick;
  }
  constexpr uint32_t client_went_away = 499;
  if (arguments.is_named(".UnhandledException") && request.status < client_went_away) request.status = 500;
  request.route = routes_.name(arguments.text("method"), arguments.text("path"), arguments.text("values"),
                               request.status);
  return request;
}

std::optional<Call> RequestTranslator::end_call(const Arguments& arguments, Timestamp time) {
  using enum Call::Kind;
  const std::string trace = arguments.id("trace");
  if (arguments.is_named(".HttpRequestOut.Stop"))
    return Call{http, arguments.host(), arguments.duration(), arguments.call_failed(), trace};
  if (arguments.is_named(".Http.Response")) {
    const auto begun = begun_.extract(arguments.id("id"));
    if (!begun) return std::nullopt;
    return Call{http, begun.mapped().target, time - begun.mapped().time, arguments.call_failed(), {}};
  }
  if (arguments.is_named(".CommandExecuted") || arguments.is_named(".CommandError")) {
    // Npgsql reports the same command itself.
    if (arguments.text("command").starts_with("Npgsql.")) return std::nullopt;
    return Call{db, without_literals(arguments.text("sql")), arguments.duration(),
                arguments.is_named(".CommandError"), trace};
  }
  const std::string_view tags = arguments.text("tags");
  std::string_view sql = tag_value(tags, "db.query.text");
  if (sql.empty()) sql = tag_value(tags, "db.statement");
  if (sql.empty()) return std::nullopt;
  const bool failed = arguments.text("status") == "Error" || tag_value(tags, "otel.status_code") == "ERROR";
  // A command without a parent has a trace of its own, which no request shares.
  return Call{db, without_literals(sql), arguments.duration(), failed,
              arguments.id("parent").empty() ? "" : trace};
}

}  // namespace ep::analysis
