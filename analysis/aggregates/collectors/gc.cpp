#include "analysis/aggregates/collector.hpp"
#include "analysis/events/pauses.hpp"

namespace ep::report {
namespace {

class GcCollector : public Collector {
 public:
  explicit GcCollector(Workspace& work) : work_(work), gc_(work.result.gc), history_(work.result.history) {
    gc_.pause_series = gc_.heap_series = work.new_series();
    history_.heap_after_gc = history_.collections = history_.full_collections = history_.forced_collections =
        history_.large_object_collections = work.new_track();
  }

  bool reads(const nettrace::EventType& type) const override {
    using enum nettrace::Kind;
    return is_one_of(type, gc_start, gc_heap_stats, suspend_begin, suspend_end, restart_begin, restart_end);
  }
  void observe(const nettrace::Event& event) override;
  void forget_unfinished() override;
  void finish() override;

 private:
  void on_start(const nettrace::Event& event);
  void on_heap_stats(const nettrace::Event& event);
  void on_suspension(const nettrace::Event& event);
  void add_pause(const analysis::Pause& pause, uint64_t thread);

  Workspace& work_;
  GcSection& gc_;
  History& history_;
  analysis::PauseTracker pauses_;
  std::map<NameId, int64_t> reasons_;
  std::string cause_;        // of the first collection in the current pause
  bool is_induced_ = false;  // of the same collection
  uint64_t collecting_thread_ = 0;
};

void GcCollector::observe(const nettrace::Event& event) {
  if (event.type->kind == nettrace::Kind::gc_start) return on_start(event);
  if (event.type->kind == nettrace::Kind::gc_heap_stats) return on_heap_stats(event);
  on_suspension(event);
}

void GcCollector::on_start(const nettrace::Event& event) {
  const analysis::GcStart start = analysis::decode_gc_start(event);
  history_.collections.add(event.time, 1);
  if (start.generation == 2) history_.full_collections.add(event.time, 1);
  if (start.is_induced) history_.forced_collections.add(event.time, 1);
  if (start.for_large_object) history_.large_object_collections.add(event.time, 1);
  work_.threads[collecting_thread_].forced_collection = start.is_induced;
  ++gc_.collections;
  ++gc_.generations.at(start.generation);
  ++reasons_[work_.names.intern(start.reason)];
  if (!cause_.empty()) return;
  is_induced_ = start.is_induced;
  fmt::format_to(std::back_inserter(cause_), "{}gen {}, {}", start.in_background ? "background " : "",
                 start.generation, start.reason);
}

void GcCollector::on_heap_stats(const nettrace::Event& event) {
  const uint64_t bytes = analysis::decode_heap_bytes(event);
  if (bytes > max_believable_bytes) return;
  gc_.peak_heap = std::max(gc_.peak_heap, static_cast<int64_t>(bytes));
  history_.heap_after_gc.lower(event.time, static_cast<double>(bytes));
  gc_.heap_series.raise(event.time, static_cast<double>(bytes));
}

void GcCollector::on_suspension(const nettrace::Event& event) {
  if (const auto pause = pauses_.observe(event)) return add_pause(*pause, event.thread);
  if (event.type->kind == nettrace::Kind::suspend_begin) {
    const analysis::SuspendBegin suspend = analysis::decode_suspend_begin(event);
    Thread& thread = work_.threads[event.thread];
    thread.collecting = suspend.for_gc ? &work_.reader.file() : nullptr;
    thread.suspending_since = suspend.for_gc ? std::nullopt : std::optional(event.time);
    // Only the collector's own threads prepare a background collection.
    if (suspend.prepares_background_gc && thread.entry == Names::none) thread.role = Role::gc;
    if (suspend.for_gc) collecting_thread_ = event.thread;
  } else if (event.type->kind == nettrace::Kind::restart_end) {
    if (const auto since = std::exchange(work_.threads[event.thread].suspending_since, std::nullopt))
      gc_.other_pauses.add({*since, event.time - *since, event.thread});
  }
}

void GcCollector::add_pause(const analysis::Pause& pause, uint64_t thread) {
  work_.threads[thread].collecting = nullptr;
  work_.threads[collecting_thread_].collecting = nullptr;
  if (cause_.empty()) cause_ = "background gen 2";
  const Interval whole{pause.start, pause.length, thread};
  const Nanos suspension = pause.suspension.value_or(0);
  if (pause.length - suspension >= gc_.collect.max()) {
    gc_.slowest_cause = cause_;
    gc_.slowest_is_induced = is_induced_;
  }
  gc_.pause.add(whole);
  work_.recent_work.add_pause(whole);
  if (pause.suspension) gc_.suspend.add({pause.start, suspension, thread});
  gc_.collect.add({pause.start + suspension, pause.length - suspension, thread});
  gc_.pause_series.spread(whole);
  work_.add_span(TimeCategory::gc, whole, cause_);
  cause_.clear();
  is_induced_ = false;
}

void GcCollector::forget_unfinished() {
  if (!work_.reader.file().holds(nettrace::Kind::suspend_begin)) return;
  pauses_.reset();
  for (auto& [id, thread] : work_.threads.all()) thread.collecting = nullptr;
}

void GcCollector::finish() {
  gc_.observed = work_.time_covered(nettrace::Kind::gc_start);
  gc_.reasons = work_.tallies(reasons_);
}

}  // namespace

CollectorPtr make_gc_collector(Workspace& work) {
  return std::make_unique<GcCollector>(work);
}

}  // namespace ep::report
