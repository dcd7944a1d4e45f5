// Each collector takes one family of events, in time order, and fills its part of the aggregates.
#pragma once

#include <memory>

#include "analysis/aggregates/workspace.hpp"

namespace ep::report {

class Collector {
 public:
  Collector() = default;
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  virtual ~Collector() = default;

  // Whether it wants events of this type. The answer may change from yes to no, but not back.
  virtual bool reads(const nettrace::EventType& type) const = 0;
  virtual void observe(const nettrace::Event& event) = 0;
  // The current file's policy has lost events, which may include the ends of what is under way.
  virtual void forget_unfinished() {}
  // The current file's policy stops recording this type of event for a while, to keep to its budget.
  virtual void close_window(const nettrace::EventType& /*type*/, Timestamp /*time*/) { forget_unfinished(); }
  virtual void finish() = 0;
};

using CollectorPtr = std::unique_ptr<Collector>;

template <typename... Kinds>
bool is_one_of(const nettrace::EventType& type, Kinds... kinds) {
  return ((type.kind == kinds) || ...);
}

CollectorPtr make_thread_collector(Workspace& work);
CollectorPtr make_loss_collector(Workspace& work);
CollectorPtr make_counter_collector(Workspace& work);
CollectorPtr make_gc_collector(Workspace& work);
CollectorPtr make_allocation_collector(Workspace& work);
CollectorPtr make_exception_collector(Workspace& work);
CollectorPtr make_wait_collector(Workspace& work);
CollectorPtr make_cpu_collector(Workspace& work);
CollectorPtr make_pool_collector(Workspace& work);
CollectorPtr make_snapshot_collector(Workspace& work);
CollectorPtr make_request_collector(Workspace& work);
CollectorPtr make_jit_collector(Workspace& work);
CollectorPtr make_startup_collector(Workspace& work);
CollectorPtr make_origin_collector(Workspace& work);
CollectorPtr make_history_collector(Workspace& work);
CollectorPtr make_system_collector(Workspace& work);

// Collectors finish in this order, because the wait collector needs the threads' names, the pool
// collector needs the waits, and the history collector needs the CPU time.
constexpr std::array collector_makers{
    make_thread_collector,     make_loss_collector,      make_counter_collector, make_gc_collector,
    make_allocation_collector, make_exception_collector, make_wait_collector,    make_cpu_collector,
    make_pool_collector,       make_jit_collector,       make_startup_collector, make_history_collector,
    make_origin_collector,     make_snapshot_collector,  make_system_collector,  make_request_collector};

}  // namespace ep::report
