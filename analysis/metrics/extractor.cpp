#include "analysis/metrics/extractor.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/metrics/app_text.hpp"

namespace ep::metrics {
namespace {

using nettrace::Kind;

constexpr std::string_view pause_duration = "dotnet.gc.pause.duration";
constexpr std::string_view pause_time = "dotnet.gc.pause.time";
constexpr std::string_view suspension_duration = "dotnet.gc.suspension.duration";
constexpr std::string_view lock_wait_duration = "dotnet.monitor.lock_wait.duration";
constexpr std::string_view method_duration = "dotnet.jit.method.duration";
constexpr std::string_view exceptions = "dotnet.exceptions";
constexpr std::string_view starvations = "dotnet.thread_pool.starvations";

constexpr uint32_t starvation_reason = 6;
constexpr size_t max_compiling_threads = 1024;
constexpr size_t max_nested_compilations = 32;

Observation from_event(std::string_view metric, Timestamp time, double value) {
  return {.metric = built_in_metric(metric), .reading = {.time = time, .value = value}};
}

double seconds_in(Nanos length) {
  return static_cast<double>(length) / second;
}

}  // namespace

bool Extractor::reads(const nettrace::EventType& type, std::string_view metric) {
  const auto is = [&](auto... names) { return metric.empty() || ((metric == names) || ...); };
  switch (type.kind) {
    case Kind::suspend_begin:
    case Kind::suspend_end:
    case Kind::restart_begin:
    case Kind::restart_end:
      return is(pause_duration, pause_time, suspension_duration);
    case Kind::contention_stop:
      return is(lock_wait_duration);
    case Kind::jit_start:
    case Kind::method_load:
      return is(method_duration);
    case Kind::exception_thrown:
      return is(exceptions);
    case Kind::pool_adjustment:
      return is(starvations);
    case Kind::event_counters:
    case Kind::metrics:
      return metric.empty() ||
             !is(pause_duration, suspension_duration, lock_wait_duration, method_duration, starvations);
    default:
      return false;
  }
}

bool Extractor::observe(const nettrace::Event& event, const Observe& out) {
  switch (event.type->kind) {
    case Kind::contention_stop: {
      const nettrace::Value* wait = payload_.read(event) ? payload_.find("DurationNs") : nullptr;
      if (wait == nullptr || !std::isfinite(wait->as_number()) || wait->as_number() < 0) return false;
      // Flag 1 is one of the runtime's own locks.
      if (payload_.number("ContentionFlags") == 0)
        out(from_event(lock_wait_duration, event.time, wait->as_number() / second));
      return true;
    }
    case Kind::exception_thrown: {
      Observation thrown = from_event(exceptions, event.time, 1);
      thrown.labels.emplace_back(exception_label, publishable(Cursor(event.payload).text16z()));
      out(thrown);
      return true;
    }
    case Kind::pool_adjustment:
      // The other reasons add 0, so that the series is there before the first starvation.
      if (!payload_.read(event)) return false;
      out(from_event(starvations, event.time, payload_.number("Reason") == starvation_reason ? 1 : 0));
      return true;
    case Kind::jit_start:
    case Kind::method_load:
      observe_compilation(event, out);
      return true;
    case Kind::event_counters:
      return payload_.read(event) && counters_.observe(event, payload_, out);
    case Kind::metrics:
      return payload_.read(event) && meters_.observe(event, payload_, out);
    default:
      observe_suspension(event, out);
      return true;
  }
}

void Extractor::forget_unfinished() {
  pauses_.reset();
  compiling_.clear();
}

void Extractor::observe_suspension(const nettrace::Event& event, const Observe& out) {
  const std::optional<Pause> pause = pauses_.observe(event);
  if (!pause) return;
  out(from_event(pause_duration, event.time, seconds_in(pause->length)));
  if (pause->suspension) out(from_event(suspension_duration, event.time, seconds_in(*pause->suspension)));
  // .NET 6 has no counter for the total.
  Observation total = from_event(pause_time, event.time, seconds_in(pause->length));
  total.quality = Quality::stand_in;
  out(total);
}

void Extractor::observe_compilation(const nettrace::Event& event, const Observe& out) {
  const uint64_t method = Cursor(event.payload).u64();
  if (event.type->kind == Kind::jit_start) {
    // A compilation that fails never ends.
    if (compiling_.size() >= max_compiling_threads) compiling_.clear();
    std::vector<Compilation>& nested = compiling_[event.thread];
    std::erase_if(nested, [&](const Compilation& failed) { return failed.method == method; });
    if (nested.size() >= max_nested_compilations) nested.erase(nested.begin());
    nested.push_back({method, event.time});
    return;
  }
  const auto thread = compiling_.find(event.thread);
  if (thread == compiling_.end()) return;
  std::vector<Compilation>& nested = thread->second;
  const auto started = std::ranges::find(nested, method, &Compilation::method);
  if (started == nested.end()) return;
  out(from_event(method_duration, event.time, seconds_in(event.time - started->start)));
  nested.erase(started, nested.end());
  if (nested.empty()) compiling_.erase(thread);
}

}  // namespace ep::metrics
