// What a process served, what it called for that, and what it logged. Under a budget the figures are scaled.
#pragma once

#include "analysis/aggregates/call_stack.hpp"
#include "analysis/aggregates/distribution.hpp"
#include "analysis/aggregates/track.hpp"
#include "analysis/events/requests.hpp"

namespace ep::report {

// What a request spends time on outside its calls.
enum class RequestPart : uint8_t { cpu, locks, gc, pool };
struct RequestPartName {
  std::string_view key;
  std::string_view label;
  std::string_view predicate;  // follows "90% of it"
};
constexpr auto request_part_names = std::to_array<RequestPartName>({
    {"cpu_share", "CPU", "runs on the CPU"},
    {"lock_share", "locks", "waits for locks"},
    {"gc_share", "GC pauses", "is GC pauses"},
    {"pool_share", "waiting for the thread pool", "waits for the thread pool"},
});
constexpr size_t request_part_count = request_part_names.size();
constexpr size_t index_of(RequestPart part) {
  return static_cast<size_t>(part);
}

// One route's calls to one target. Tracks have a point for each second in which a request ended.
struct RouteCalls {
  analysis::Call::Kind kind = analysis::Call::Kind::http;
  std::string target;
  Distribution duration;
  uint64_t errors = 0;
  Track waited;  // nanoseconds in which at least one such call was under way

  // Of the requests that made at least `many` of these calls.
  static constexpr size_t many = 10;
  uint64_t repeating_requests = 0;
  uint64_t repeated_calls = 0;
  Period repeating{never, 0};
};

struct LogLine {
  Timestamp time = 0;
  size_t level = 0;
  std::string category;
  std::string message;
};

struct SlowRequest {
  struct Step {
    analysis::Call::Kind kind = analysis::Call::Kind::http;
    std::string target;
    Interval interval;
  };

  Interval interval;
  uint32_t status = 0;
  std::string trace_id;
  size_t calls = 0;
  std::vector<Step> steps;    // the longest calls, in time order
  std::vector<LogLine> logs;  // warnings and errors
};

struct Route {
  std::string name;
  Distribution duration;
  uint64_t errors = 0;
  // These add up to the time in which no call was under way.
  std::array<Track, request_part_count> parts;  // nanoseconds
  Nanos remainder = 0;
  std::vector<RouteCalls> calls;
  std::vector<SlowRequest> slowest;

  Track count;
  Track time;  // nanoseconds
  Track failures;

  // The exception that was thrown last in most of the requests that failed.
  std::string exception_type;
  std::string exception_method;
  CallStack exception_stack;
};

// The exceptions by which a database driver says that its pool had no connection to give.
struct PoolTimeouts {
  Period period{never, 0};
  std::string type;  // empty if there was none
  std::string method;
  CallStack stack;
};

struct RequestSection {
  PoolTimeouts pool_timeouts;
  std::vector<Route> routes;  // by their total time
  Nanos observed = 0;
  bool has_guessed_calls = false;  // without trace ids, a call goes to the first request to end around it
};

// The warnings or errors of one category that have one template.
struct LogGroup {
  LogLine first;
  Track count;
};

}  // namespace ep::report
