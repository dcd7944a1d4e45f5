// Divides a request's time outside its calls. No moment counts twice: a call comes before a GC pause, and a
// pause before the rest.
#pragma once

#include "analysis/aggregates/recent_work.hpp"
#include "analysis/metrics/runtime_counter.hpp"

namespace ep::report {

// The time from `from` on in which at least one of them was under way.
Nanos time_covered_by(std::vector<Interval> intervals, Timestamp from);

class RequestSplitter {
 public:
  using Parts = std::array<Nanos, request_part_count>;

  explicit RequestSplitter(RecentWork& work) : work_(work) {}

  void observe_counter(const nettrace::Event& event);
  // Each interval has the thread on which it ended. Samples make the parts right only on average.
  Parts split(const analysis::Request& request, const Interval& served, std::vector<Interval> calls);

 private:
  Nanos pool_delay_at(Timestamp time) const;

  RecentWork& work_;
  metrics::RuntimeCounter queue_counter_{"threadpool-queue-length"};
  metrics::RuntimeCounter completion_counter_{"threadpool-completed-items-count"};
  metrics::Reading queued_;
  metrics::Reading completed_;
};

}  // namespace ep::report
