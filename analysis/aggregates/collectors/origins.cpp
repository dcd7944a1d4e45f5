#include "analysis/aggregates/collector.hpp"
#include "analysis/aggregates/site_tracks.hpp"

namespace ep::report {
namespace {

// Counts who forces collections, and who makes threads, assemblies and timers.
class OriginCollector : public Collector {
 public:
  explicit OriginCollector(Workspace& work) : work_(work) {}

  bool reads(const nettrace::EventType& type) const override {
    using enum nettrace::Kind;
    return is_one_of(type, gc_triggered, assembly_load) || analysis::is_thread_start(type) ||
           analysis::may_set_timer(type);
  }

  void observe(const nettrace::Event& event) override {
    if (event.stack.empty()) return;
    const StackId stack = work_.stack_of(event);
    if (const Callee callee = callee_of(event, stack); callee != Callee::none)
      tracks_.add(event.time, 1, stack, callee);
  }

  void finish() override { work_.result.history.origin_sites = tracks_.take(); }

 private:
  Callee callee_of(const nettrace::Event& event, StackId stack) const {
    // A timer that is due sooner does not stay long enough to add up to a leak.
    constexpr Nanos shortest_life = 10 * second;
    if (event.type->kind == nettrace::Kind::gc_triggered)
      return analysis::decode_is_induced(event) ? Callee::gc_collect : Callee::none;
    if (event.type->kind == nettrace::Kind::assembly_load) return Callee::assembly_loader;
    if (analysis::is_thread_start(*event.type)) return Callee::thread_start;
    if (analysis::decode_timer_life(event) < shortest_life) return Callee::none;
    return work_.tree[stack].callee == Callee::timer ? Callee::timer : Callee::timeout;
  }

  Workspace& work_;
  SiteTracks tracks_{work_.tree, work_.names, work_.new_track()};
};

}  // namespace

CollectorPtr make_origin_collector(Workspace& work) {
  return std::make_unique<OriginCollector>(work);
}

}  // namespace ep::report
