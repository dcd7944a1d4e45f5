#include <deque>
#include "analysis/aggregates/collector.hpp"
#include "analysis/metrics/runtime_counter.hpp"

namespace ep::report {
namespace {

// Follows the thread pool's size, and finds what its workers were doing when it had to grow.
class PoolCollector : public Collector {
 public:
  explicit PoolCollector(Workspace& work) : work_(work), pool_(work.result.pool) {
    pool_.worker_series = pool_.added_series = work.new_series();
  }

  bool reads(const nettrace::EventType& type) const override {
    using enum nettrace::Kind;
    return is_one_of(type, pool_worker_start, pool_worker_stop, pool_worker_wait, pool_adjustment) ||
           metrics::RuntimeCounter::may_hold_one(type);
  }
  void observe(const nettrace::Event& event) override;
  void forget_unfinished() override {
    if (work_.reader.file().holds(nettrace::Kind::pool_adjustment)) workers_.reset();
  }
  void finish() override;

 private:
  void note_workers(Timestamp time, uint32_t workers);
  void on_adjustment(const nettrace::Event& event, const analysis::PoolAdjustment& adjustment);
  bool is_forced_by_blocking(uint32_t old_target, uint32_t new_target) const;
  StackId blocked_work_item(const Thread& thread, Timestamp time) const;
  void look_at_workers(Timestamp time);
  void measure_blocking(NameId method, const StackTimes& waits);

  Workspace& work_;
  PoolSection& pool_;
  metrics::RuntimeCounter worker_counter_{"threadpool-thread-count"};
  std::optional<uint32_t> workers_;  // how many exist, as opposed to the target
  uint32_t target_ = 0;
  std::deque<Timestamp> recent_growth_;
  Timestamp next_look_ = 0;
  uint64_t looks_with_most_blocked_ = 0;
  std::map<NameId, uint64_t> blocked_workers_;  // by call site, summed over those looks
};

void PoolCollector::observe(const nettrace::Event& event) {
  if (event.type->kind == nettrace::Kind::event_counters) {
    if (const auto reading = worker_counter_.read(event))
      note_workers(event.time, static_cast<uint32_t>(std::clamp(reading->value, 0.0, 1e6)));
    return;
  }
  pool_.seen = true;
  if (event.type->kind != nettrace::Kind::pool_adjustment) {
    work_.threads[event.thread].role = Role::pool;
    note_workers(event.time, analysis::decode_worker_count(event));
  } else if (const auto adjustment = analysis::decode_pool_adjustment(event)) {
    on_adjustment(event, *adjustment);
  }
}

void PoolCollector::note_workers(Timestamp time, uint32_t workers) {
  workers_ = workers;
  pool_.peak_workers = std::max(pool_.peak_workers, workers);
  pool_.worker_series.raise(time, workers);
}

// The pool raises its target for each worker that waits for a task, even when it is far from that target and
// no work has to wait.
bool PoolCollector::is_forced_by_blocking(uint32_t old_target, uint32_t new_target) const {
  constexpr uint32_t still_starting = 2;  // a new worker is counted only once it runs
  if (new_target <= old_target) return false;
  return !workers_ || *workers_ + still_starting >= (old_target == 0 ? new_target - 1 : old_target);
}

void PoolCollector::on_adjustment(const nettrace::Event& event, const analysis::PoolAdjustment& adjustment) {
  using Reason = analysis::PoolAdjustment::Reason;
  constexpr size_t max_burst = 100'000;
  const uint32_t old_target = std::exchange(target_, adjustment.target);
  if (adjustment.reason == Reason::starvation) {
    ++pool_.starvations;
    // The new target is one more than the workers that are busy.
    if (!workers_) pool_.peak_workers = std::max(pool_.peak_workers, target_);
  } else if (adjustment.reason == Reason::blocking && is_forced_by_blocking(old_target, target_)) {
    ++pool_.blockings;
  } else {
    return;
  }
  look_at_workers(event.time);
  pool_.added_series.add(event.time, 1);
  recent_growth_.push_back(event.time);
  while (recent_growth_.front() < event.time - PoolSection::burst_window || recent_growth_.size() > max_burst)
    recent_growth_.pop_front();
  if (recent_growth_.size() <= pool_.worst_burst) return;
  pool_.worst_burst = recent_growth_.size();
  pool_.burst = {recent_growth_.front(), event.time - recent_growth_.front(), event.thread};
}

// The stack at which the thread is waiting inside a work item, or 0 if it is not.
StackId PoolCollector::blocked_work_item(const Thread& thread, Timestamp time) const {
  constexpr Nanos sample_holds_for = 5 * second;  // a sampler with a budget runs in short windows
  StackId stack = time - thread.last_sample <= sample_holds_for ? thread.last_sampled_wait : 0;
  for (const auto* wait : {&thread.wait, &thread.lock}) {
    if (*wait && (*wait)->stack != 0 && work_.is_recorded_at((*wait)->file, time)) stack = (*wait)->stack;
  }
  const CallTree::Node& node = work_.tree[stack];
  return node.in_work_item || (node.is_cut && thread.role == Role::pool) ? stack : 0;
}

// Waits are blamed for the pool's growth only if at least half of the workers are waiting at that moment.
// Otherwise the call that blocks them was not recorded, and the recorded waits are unrelated.
void PoolCollector::look_at_workers(Timestamp time) {
  if (time < next_look_) return;
  next_look_ = time + 100 * millisecond;
  std::vector<NameId> sites;
  for (const auto& [id, thread] : work_.threads.all()) {
    if (const StackId stack = blocked_work_item(thread, time)) sites.push_back(work_.tree[stack].site);
  }
  if (sites.size() < 2 || 2 * sites.size() < std::min(workers_.value_or(target_), target_)) return;
  ++looks_with_most_blocked_;
  for (const NameId site : sites) ++blocked_workers_[site];
}

void PoolCollector::measure_blocking(NameId method, const StackTimes& waits) {
  const std::vector<Nanos>& times = waits.times();
  Nanos total = 0;
  StackId longest = 0;
  for (StackId stack = 1; stack < times.size(); ++stack) {
    const CallTree::Node& node = work_.tree[stack];
    if (node.site != method || (!node.in_work_item && !node.is_cut)) continue;
    accumulate(total, times[stack]);
    if (longest == 0 || times[stack] > times[longest]) longest = stack;
  }
  if (total <= pool_.blocked) return;
  pool_.blocked = total;
  pool_.blocking_method = work_.names[method];
  pool_.blocking_stack = work_.tree.frames(longest);
}

void PoolCollector::finish() {
  if (!pool_.seen) pool_ = {};  // the counter alone cannot tell whether the pool starved
  if (looks_with_most_blocked_ < 2) return;
  const NameId method =
      std::ranges::max_element(blocked_workers_, {}, [](const auto& entry) { return entry.second; })->first;
  measure_blocking(method, work_.recorded_waits);
  measure_blocking(method, work_.sampled_waits);
}

}  // namespace

CollectorPtr make_pool_collector(Workspace& work) {
  return std::make_unique<PoolCollector>(work);
}

}  // namespace ep::report
