#include <deque>

#include "analysis/aggregates/collector.hpp"
#include "analysis/aggregates/request_split.hpp"
#include "analysis/events/log_arguments.hpp"
#include "analysis/events/rethrows.hpp"

namespace ep::report {
namespace {

using Step = SlowRequest::Step;

constexpr size_t max_unclaimed = 20'000;
constexpr size_t max_report_routes = 300;
constexpr size_t max_targets_of_route = 50;
constexpr size_t max_log_groups = 500;
constexpr size_t slowest_of_route = 3;
constexpr size_t max_steps_shown = 30;
constexpr size_t max_logs_shown = 10;
// A call's length and a request's length are measured by different clocks.
constexpr Nanos clock_slack = 2 * millisecond;
constexpr Nanos least_inferred_wait = 10 * millisecond;

// In the words of Npgsql, SqlClient and MySqlConnector.
bool tells_of_empty_pool(Bytes message) {
  static const auto phrases = [] {
    std::array<Buffer, 3> all;
    put_text16z(all[0], "connection pool has been exhausted");
    put_text16z(all[1], "obtaining a connection from the pool");
    put_text16z(all[2], "pooled connections are in use");
    for (Buffer& phrase : all) phrase.resize(phrase.size() - 2);
    return all;
  }();
  return std::ranges::any_of(phrases, [&](const Buffer& phrase) {
    return as_text(message).find(as_text(phrase)) != std::string_view::npos;
  });
}

// Estimates can add up to more than the time that there was.
void take_parts_from_remainder(Route& route) {
  const auto outside_calls = static_cast<double>(route.remainder);
  double in_parts = 0;
  for (const Track& part : route.parts) in_parts += part.sum();
  route.remainder = static_cast<Nanos>(std::clamp(outside_calls - in_parts, 0.0, 9e18));
  if (in_parts <= outside_calls) return;
  for (Track& part : route.parts) part.scale(outside_calls / in_parts);
}

// What has ended, and waits for the end of its request. The oldest are forgotten.
template <typename Item>
class Unclaimed {
 public:
  void add(const std::string& trace_id, Period period, Item item) {
    if (order_.size() >= max_unclaimed) {
      items_.erase(order_.front());
      order_.pop_front();
    }
    order_.emplace_back(trace_id, period.since, ++serial_);
    items_.emplace(order_.back(), std::move(item));
  }

  // Takes those of this trace that began at `since` or later, in the order of their starts.
  std::vector<Item> claim(const std::string& trace_id, Timestamp since) {
    std::vector<Item> claimed;
    auto entry = items_.lower_bound({trace_id, since, 0});
    for (; entry != items_.end() && std::get<0>(entry->first) == trace_id; entry = items_.erase(entry))
      claimed.push_back(std::move(entry->second));
    return claimed;
  }

 private:
  using Key = std::tuple<std::string, Timestamp, uint64_t>;

  std::map<Key, Item> items_;
  std::deque<Key> order_;
  uint64_t serial_ = 0;
};

// Joins calls, exceptions and log records to the requests that they were part of.
class RequestCollector : public Collector {
 public:
  explicit RequestCollector(Workspace& work) : work_(work), empty_(work.new_track()) {}

  bool reads(const nettrace::EventType& type) const override {
    return analysis::is_request(type) || analysis::is_call(type) || analysis::is_log_record(type) ||
           type.kind == nettrace::Kind::exception_thrown || metrics::RuntimeCounter::may_hold_one(type);
  }
  void observe(const nettrace::Event& event) override;
  void finish() override;

 private:
  struct EndedCall {
    analysis::Call::Kind kind;
    NameId target;
    Interval interval;
    bool failed;
    bool took_over_connection = false;
  };
  struct Throw {
    Timestamp time = 0;
    NameId type = Names::none;
    StackId stack = 0;
  };
  struct RouteState {
    Route route;
    std::map<std::pair<analysis::Call::Kind, NameId>, RouteCalls> calls;
    std::map<std::pair<NameId, StackId>, uint64_t> exceptions;
    Longest<SlowRequest> slowest{slowest_of_route};
  };

  void on_request(const analysis::Request& request, const nettrace::Event& event);
  void on_log(const analysis::LogRecord& record, Timestamp time);
  void on_throw(const nettrace::Event& event);
  void on_pool_timeout(const analysis::ExceptionThrown& thrown, const nettrace::Event& event);
  void add_waits_for_connections(std::vector<EndedCall>& calls, const Interval& served);
  void add_calls(RouteState& state, const Interval& served, const std::vector<EndedCall>& calls);
  void add_parts(Route& route, const analysis::Request& request, const Interval& served,
                 const std::vector<EndedCall>& calls);
  SlowRequest waterfall(const analysis::Request& request, const Interval& served,
                        std::vector<EndedCall> calls);
  Route finished_route(NameId name, RouteState& state) const;
  // Tracks that are compared must have their points at the same times.
  Timestamp point_of(Timestamp time) const { return time - (time - work_.result.start) % empty_.step(); }

  Workspace& work_;
  Track empty_;
  RequestSplitter splitter_{work_.recent_work};
  std::map<NameId, RouteState> routes_;
  Unclaimed<EndedCall> calls_;
  Unclaimed<LogLine> logs_;
  std::map<NameId, LogGroup> log_groups_;
  std::unordered_map<uint64_t, Throw> last_throws_;   // by thread
  std::unordered_map<size_t, StackId> first_stacks_;  // by an exception's type and message
};

void RequestCollector::observe(const nettrace::Event& event) {
  if (analysis::is_request(*event.type)) return on_request(analysis::decode_request(event), event);
  if (analysis::is_log_record(*event.type)) return on_log(analysis::decode_log_record(event), event.time);
  if (event.type->kind == nettrace::Kind::exception_thrown) return on_throw(event);
  if (!analysis::is_call(*event.type)) return splitter_.observe_counter(event);
  work_.recent_work.add_end_of_request_or_call(event.thread, event.time);
  const analysis::Call call = analysis::decode_call(event);
  const Interval interval{event.time - call.duration, call.duration, event.thread};
  calls_.add(call.trace_id, {interval.start},
             {call.kind, work_.names.intern(call.target), interval, call.failed, call.took_over_connection});
}

void RequestCollector::on_pool_timeout(const analysis::ExceptionThrown& thrown,
                                       const nettrace::Event& event) {
  PoolTimeouts& timeouts = work_.result.requests.pool_timeouts;
  timeouts.period = {std::min(timeouts.period.since, event.time), event.time + 1};
  if (timeouts.type.empty()) timeouts.type = work_.names[work_.names.intern_utf16(thrown.type)];
  if (!timeouts.method.empty()) return;
  // The driver throws it on a stack of its own, and the app's await throws it again.
  const StackId stack = work_.tree.intern(event, work_.reader.namer(), &work_.reader.file());
  if (!work_.tree[stack].site_is_app) return;
  timeouts.method = work_.names[work_.tree[stack].site];
  timeouts.stack = work_.tree.frames(stack);
}

// An exception is thrown again at each await. The last throw is on the thread that ends the request, and the
// first has the stack of its origin.
void RequestCollector::on_throw(const nettrace::Event& event) {
  const analysis::ExceptionThrown thrown = analysis::decode_exception(event);
  if (tells_of_empty_pool(thrown.message)) on_pool_timeout(thrown, event);
  if (routes_.empty()) return;
  if (std::max(first_stacks_.size(), last_throws_.size()) >= max_unclaimed) {
    first_stacks_.clear();
    last_throws_.clear();
  }
  const StackId stack = work_.tree.intern(event, work_.reader.namer(), &work_.reader.file());
  StackId& first = first_stacks_[analysis::RethrowDetector::hash_of(thrown)];
  if (first == 0 || !(thrown.marked_rethrown || work_.tree[stack].throws_captured)) first = stack;
  last_throws_[event.thread] = {event.time, work_.names.intern_utf16(thrown.type), first};
}

void RequestCollector::on_log(const analysis::LogRecord& record, Timestamp time) {
  if (record.level < analysis::warning_log_level) return;
  const LogLine line{time, record.level, Names::bounded(record.category), Names::bounded(record.message)};
  if (!record.trace_id.empty()) logs_.add(record.trace_id, {time}, line);
  std::string form = record.message;
  for (auto& [name, value] : analysis::parse_log_arguments(record.arguments)) {
    if (name == analysis::log_template_argument) form = std::move(value);
  }
  const NameId key = work_.names.intern(fmt::format("{} {} {}", record.level, record.category, form));
  if (log_groups_.size() >= max_log_groups && !log_groups_.contains(key)) return;
  LogGroup& group = log_groups_.try_emplace(key, LogGroup{line, empty_}).first->second;
  group.count.add(point_of(time), static_cast<double>(work_.weight.events));
}

void RequestCollector::on_request(const analysis::Request& request, const nettrace::Event& event) {
  constexpr uint32_t became_a_web_socket = 101;
  if (request.status == became_a_web_socket) return;
  const Interval served{event.time - request.duration, request.duration, event.thread};
  const uint64_t times = work_.weight.events;
  RouteState& state =
      bounded_entry(routes_, work_.names.intern(request.route), Names::other, max_report_routes);
  Route& route = state.route;
  if (route.duration.count() == 0) {
    route.count = route.time = route.failures = empty_;
    route.parts.fill(empty_);
  }
  route.duration.add(served, times);
  route.count.add(point_of(event.time), static_cast<double>(times));
  route.time.add(point_of(event.time), static_cast<double>(scaled(request.duration, times)));
  if (request.failed()) {
    route.errors += times;
    route.failures.add(point_of(event.time), static_cast<double>(times));
    const auto thrown = last_throws_.find(event.thread);
    if (thrown != last_throws_.end() && thrown->second.time >= served.start)
      ++bounded_entry(state.exceptions, {thrown->second.type, thrown->second.stack}, {Names::none, 0}, 100);
  }
  const bool is_traced = !request.trace_id.empty();
  std::vector<EndedCall> calls = calls_.claim(request.trace_id, served.start - (is_traced ? clock_slack : 0));
  if (!is_traced && !calls.empty()) work_.result.requests.has_guessed_calls = true;
  add_waits_for_connections(calls, served);
  add_calls(state, served, calls);
  add_parts(route, request, served, calls);
  work_.recent_work.add_end_of_request_or_call(event.thread, event.time);
  if (state.slowest.takes(served.length)) state.slowest.add(waterfall(request, served, std::move(calls)));
}

// A statement that got its connection the moment it was free has waited for it, since the call before.
void RequestCollector::add_waits_for_connections(std::vector<EndedCall>& calls, const Interval& served) {
  Timestamp idle_since = served.start;
  for (size_t index = 0, recorded = calls.size(); index < recorded; ++index) {
    const EndedCall call = calls[index];
    const Interval wait{idle_since, call.interval.start - idle_since};
    if (call.took_over_connection && wait.length >= least_inferred_wait)
      calls.push_back(
          {analysis::Call::Kind::connection, work_.names.intern(analysis::connection_target), wait, false});
    idle_since = std::max(idle_since, call.interval.end());
  }
}

void RequestCollector::add_parts(Route& route, const analysis::Request& request, const Interval& served,
                                 const std::vector<EndedCall>& calls) {
  std::vector<Interval> intervals(calls.size());
  std::ranges::transform(calls, intervals.begin(), &EndedCall::interval);
  const uint64_t times = work_.weight.events;
  accumulate(route.remainder,
             scaled(std::max<Nanos>(served.length - time_covered_by(intervals, served.start), 0), times));
  const RequestSplitter::Parts parts = splitter_.split(request, served, std::move(intervals));
  for (size_t part = 0; part < request_part_count; ++part) {
    if (parts.at(part) > 0)
      route.parts.at(part).add(point_of(served.end()), static_cast<double>(scaled(parts.at(part), times)));
  }
}

void RequestCollector::add_calls(RouteState& state, const Interval& served,
                                 const std::vector<EndedCall>& calls) {
  const uint64_t times = work_.weight.events;
  const Timestamp end = served.start + served.length;
  std::map<RouteCalls*, std::vector<Interval>> by_target;
  for (const EndedCall& call : calls) {
    RouteCalls& target =
        bounded_entry(state.calls, {call.kind, call.target}, {call.kind, Names::other}, max_targets_of_route);
    if (target.duration.count() == 0) target.waited = empty_;
    target.duration.add(call.interval, times);
    if (call.failed) target.errors += times;
    by_target[&target].push_back(call.interval);
  }
  for (const auto& [target, intervals] : by_target) {
    target->waited.add(point_of(end),
                       static_cast<double>(scaled(time_covered_by(intervals, served.start), times)));
    if (intervals.size() < RouteCalls::many) continue;
    target->repeating_requests += times;
    target->repeated_calls += times * intervals.size();
    target->repeating = {std::min(target->repeating.since, std::max(served.start, work_.result.start)), end};
  }
}

SlowRequest RequestCollector::waterfall(const analysis::Request& request, const Interval& served,
                                        std::vector<EndedCall> calls) {
  SlowRequest slow{served, request.status, Names::bounded(request.trace_id), calls.size()};
  keep_largest(calls, [](const EndedCall& call) { return call.interval.length; }, max_steps_shown);
  for (const EndedCall& call : calls)
    slow.steps.push_back({call.kind, work_.names[call.target], call.interval});
  std::ranges::sort(slow.steps, {}, [](const Step& step) { return step.interval.start; });
  slow.logs = logs_.claim(request.trace_id, served.start);
  if (slow.logs.size() > max_logs_shown) slow.logs.resize(max_logs_shown);
  return slow;
}

Route RequestCollector::finished_route(NameId name, RouteState& state) const {
  Route route = std::move(state.route);
  route.name = work_.names[name];
  take_parts_from_remainder(route);
  route.slowest = state.slowest.take_sorted();
  for (auto& [key, calls] : state.calls) {
    calls.kind = key.first;
    calls.target = work_.names[key.second];
    route.calls.push_back(std::move(calls));
  }
  keep_largest(route.calls, [](const RouteCalls& calls) { return calls.waited.sum(); });
  const auto top =
      std::ranges::max_element(state.exceptions, {}, [](const auto& entry) { return entry.second; });
  if (top == state.exceptions.end()) return route;
  const auto [type, stack] = top->first;
  route.exception_type = work_.names[type];
  route.exception_method = work_.names[work_.tree[stack].site];
  route.exception_stack = work_.tree.frames(stack);
  return route;
}

void RequestCollector::finish() {
  Aggregates& result = work_.result;
  for (auto& [name, state] : routes_) result.requests.routes.push_back(finished_route(name, state));
  keep_largest(
      result.requests.routes, [](const Route& route) { return route.duration.total(); }, max_report_routes);
  Period span{never, 0};
  for (const Route& route : result.requests.routes) {
    span = {std::min(span.since, route.count.points().front().time),
            std::max(span.until, route.count.points().back().time + empty_.step())};
  }
  if (!routes_.empty()) result.requests.observed = std::min(span.length(), result.observed);
  for (auto& [key, group] : log_groups_) result.logs.push_back(std::move(group));
  keep_largest(result.logs, [](const LogGroup& group) { return group.count.sum(); });
}

}  // namespace

CollectorPtr make_request_collector(Workspace& work) {
  return std::make_unique<RequestCollector>(work);
}

}  // namespace ep::report
