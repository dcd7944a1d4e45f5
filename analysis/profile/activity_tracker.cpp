#include "analysis/profile/activity_tracker.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"

namespace ep::analysis {
namespace {

constexpr size_t max_stopped_activities = 1000;
constexpr size_t max_activity_threads = 65536;
constexpr size_t max_route_bytes = 4096;
constexpr std::string_view request_activity = "Microsoft.AspNetCore.Hosting.HttpRequestIn";

bool spells(Bytes utf16, std::string_view ascii) {
  Cursor in(utf16);
  return utf16.size() == 2 * ascii.size() &&
         std::ranges::all_of(ascii, [&](char letter) { return in.u16() == static_cast<uint8_t>(letter); });
}

// DiagnosticSource's events: text source, text name, then an array of keys and values.
class DiagnosticPayload {
 public:
  explicit DiagnosticPayload(const nettrace::Event& event) : arguments_(event.payload) {
    arguments_.utf16z();
    name_ = arguments_.utf16z();
  }

  Bytes name() const { return name_; }

  Bytes argument(std::string_view key) const {
    Cursor in = arguments_;
    for (size_t count = in.u16(); count > 0 && in.ok(); --count) {
      const bool wanted = spells(in.utf16z(), key);
      const Bytes value = in.utf16z();
      if (wanted) return value;
    }
    return {};
  }

  // 0 for none, which is how the runtime writes it too.
  uint64_t span(std::string_view key) const {
    Cursor in(argument(key));
    std::array<char, 16> digits{};
    for (char& digit : digits) digit = static_cast<char>(in.u16());
    uint64_t value = 0;
    std::from_chars(digits.begin(), digits.end(), value, 16);
    return value;
  }

 private:
  Cursor arguments_;
  Bytes name_;
};

std::string without_percent_escapes(std::string_view path) {
  std::string text;
  for (size_t at = 0; at < path.size(); ++at) {
    const std::string_view digits = path.substr(at + 1, 2);
    uint8_t byte = 0;
    // The server leaves an escaped slash as it is, in route values too.
    const bool escaped = path[at] == '%' && digits.size() == 2 &&
                         std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end() &&
                         byte != '/';
    text += escaped ? static_cast<char>(byte) : path[at];
    if (escaped) at += 2;
  }
  return text;
}

// The last place where `value` stands between two of `bounds`, or one and the path's end.
size_t find_route_value(std::string_view path, std::string_view value, std::string_view bounds) {
  const auto is_bound = [&](size_t at) {
    return at == path.size() || bounds.find(path[at]) != std::string::npos;
  };
  for (size_t at = path.rfind(value); at != std::string::npos && at > 0; at = path.rfind(value, at - 1)) {
    if (is_bound(at - 1) && is_bound(at + value.size())) return at;
  }
  return std::string::npos;
}

}  // namespace

std::string route_of(std::string_view path, std::string_view route_values) {
  std::string route = without_percent_escapes(path.substr(0, max_route_bytes));
  // Values are replaced from the last to the first, because a value may equal one of the route's fixed words,
  // and those mostly come first.
  std::string_view rest = route_values.substr(0, max_route_bytes);
  while (rest.ends_with(']')) {
    const size_t separator = rest.rfind("],[");
    const size_t begin = separator == std::string_view::npos ? 0 : separator + 2;
    const std::string_view pair = rest.substr(begin + 1, rest.size() - begin - 2);
    rest = rest.substr(0, begin == 0 ? 0 : begin - 1);

    const size_t comma = pair.find(", ");
    if (comma == std::string_view::npos || comma + 2 == pair.size()) continue;
    const std::string_view key = pair.substr(0, comma);
    const std::string_view value = pair.substr(comma + 2);
    if (key == "controller" || key == "action" || key == "area" || key == "page")
      continue;  // these are fixed parts of the route
    size_t at = find_route_value(route, value, "/");
    if (at == std::string::npos) at = find_route_value(route, value, "/.-_,:@");
    if (at != std::string::npos) route.replace(at, value.size(), fmt::format("{{{}}}", key));
  }
  return route;
}

size_t ActivityTracker::GuidHash::operator()(const Guid& id) const {
  return std::hash<std::string_view>{}(as_text(id.bytes));
}

void ActivityTracker::observe(const nettrace::Event& event) {
  switch (event.type->kind) {
    case nettrace::Kind::set_activity_id:
      return set_current(event.thread, Cursor(event.payload).read<Guid>());
    case nettrace::Kind::activity_start:
      return start(event);
    case nettrace::Kind::activity_stop:
      return stop(event);
    case nettrace::Kind::diagnostic_event:
      return name_request(event);
    default:
      return;
  }
}

ActivityTracker::Names ActivityTracker::current(uint64_t thread) const {
  const auto id = threads_.find(thread);
  if (id == threads_.end()) return {};
  const auto entry = by_id_.find(id->second);
  if (entry == by_id_.end()) return {};
  const Activity& activity = *entry->second;
  return {std::string(activity.name), std::string(activity.root ? activity.root->name : activity.name)};
}

void ActivityTracker::set_current(uint64_t thread, const Guid& id) {
  if (threads_.size() >= max_activity_threads) threads_.clear();
  threads_[thread] = id;
}

void ActivityTracker::start(const nettrace::Event& event) {
  set_current(event.thread, event.activity);
  if (event.activity.is_zero()) return;  // that is every idle thread's id
  if (std::max(by_id_.size(), by_span_.size()) >= max_activities) {
    // Their stop events were lost, or never came.
    const auto is_old = [&](const auto& entry) {
      return entry.second->serial + max_activities / 2 < started_;
    };
    std::erase_if(by_id_, is_old);
    std::erase_if(by_span_, is_old);
  }
  const DiagnosticPayload payload(event);
  auto activity = std::make_shared<Activity>(
      Activity{event.activity, payload.span("SpanId"), ++started_, intern(to_utf8(payload.name())), nullptr});
  // A request is a root even when its caller is in this process.
  const auto parent = by_span_.find(payload.span("ParentSpanId"));
  if (parent != by_span_.end() && !spells(payload.name(), request_activity))
    activity->root = parent->second->root ? parent->second->root : parent->second;
  if (activity->span != 0) by_span_[activity->span] = activity;
  by_id_[event.activity] = std::move(activity);
}

void ActivityTracker::stop(const nettrace::Event& event) {
  if (const auto entry = by_span_.find(DiagnosticPayload(event).span("SpanId")); entry != by_span_.end()) {
    stopped_.push_back(entry->second);
  } else if (const auto other = by_id_.find(event.activity);
             other != by_id_.end() && other->second->span == 0) {
    stopped_.push_back(other->second);
  }
  if (stopped_.size() <= max_stopped_activities) return;
  forget(stopped_.front());
  stopped_.pop_front();
}

void ActivityTracker::forget(const ActivityPtr& activity) {
  const auto entry = by_id_.find(activity->id);
  if (entry != by_id_.end() && entry->second == activity) by_id_.erase(entry);
  by_span_.erase(activity->span);
}

void ActivityTracker::name_request(const nettrace::Event& event) {
  const auto entry = by_id_.find(event.activity);
  if (entry == by_id_.end()) return;
  Activity& request = entry->second->root ? *entry->second->root : *entry->second;
  const DiagnosticPayload payload(event);
  if (spells(payload.name(), "Microsoft.AspNetCore.Routing.EndpointMatched")) {
    const Bytes method = payload.argument("Method");
    if (method.empty()) return;  // another tool's filter asked for this event, without Method
    request.name = intern(to_utf8(method) + ' ' +
                          route_of(to_utf8(payload.argument("Path")), to_utf8(payload.argument("RV"))));
  } else if (spells(payload.name(), "Microsoft.AspNetCore.Mvc.BeforeAction")) {
    const std::string route = to_utf8(payload.argument("T"));
    if (route.empty()) return;
    const std::string_view method = request.name.substr(0, request.name.find(' ') + 1);
    request.name = intern(fmt::format("{}{}{}", method, route.starts_with('/') ? "" : "/", route));
  }
}

std::string_view ActivityTracker::intern(const std::string& name) {
  if (const auto known = names_.find(name); known != names_.end()) return *known;
  std::string bounded = valid_utf8(name, max_name_bytes);
  if (names_.size() >= max_names && !names_.contains(bounded)) return other_name;
  return *names_.insert(std::move(bounded)).first;
}

}  // namespace ep::analysis
