#include "analysis/aggregates/collector.hpp"
#include "analysis/aggregates/ranking.hpp"
#include "analysis/aggregates/site_tracks.hpp"
#include "analysis/profile/activity_tracker.hpp"
#include "analysis/profile/tick_length.hpp"
#include "analysis/profile/wait_frames.hpp"

namespace ep::report {
namespace {

constexpr size_t max_charted_threads = 2000;
// A throw through a few frames keeps the runtime busy for tens of microseconds.
constexpr Nanos longest_unwinding = 200 * microsecond;

void add_sample(SampledTime& sum, Nanos weight) {
  accumulate(sum.time, weight);
  ++sum.samples;
}

class CpuCollector : public Collector {
 public:
  explicit CpuCollector(Workspace& work)
      : work_(work), trusts_marks_(analysis::marks_managed_samples(work.result.runtime_version)) {
    work.result.cpu.series = work.new_series();
  }

  bool reads(const nettrace::EventType& type) const override {
    using enum nettrace::Kind;
    return is_one_of(type, sample, set_activity_id, activity_start, activity_stop, diagnostic_event);
  }
  void observe(const nettrace::Event& event) override;
  void finish() override;

 private:
  void on_sample(const nettrace::Event& event);
  static RuntimeWork work_by_stack_or_thread(const CallTree::Node& leaf, const Thread& thread,
                                             Timestamp time);

  Workspace& work_;
  bool trusts_marks_;
  StackTimes running_;
  SiteTracks sites_{work_.tree, work_.names, work_.new_track()};
  analysis::ActivityTracker tracker_;
  bool has_activity_events_ = false;
  std::map<NameId, SampledTime> activities_;
  std::array<SampledTime, runtime_work_names.size()> runtime_work_;
  size_t charted_threads_ = 0;
};

void CpuCollector::observe(const nettrace::Event& event) {
  if (event.type->kind == nettrace::Kind::sample) return on_sample(event);
  has_activity_events_ = true;
  tracker_.observe(event);
}

RuntimeWork CpuCollector::work_by_stack_or_thread(const CallTree::Node& leaf, const Thread& thread,
                                                  Timestamp time) {
  if (leaf.work != RuntimeWork::other) return leaf.work;
  if (thread.last_throw != 0 && time - thread.last_throw < longest_unwinding) return RuntimeWork::exceptions;
  return work_of_thread(thread.name);
}

void CpuCollector::on_sample(const nettrace::Event& event) {
  using Measure = nettrace::Sample::Measure;
  nettrace::Sample sample = nettrace::decode_sample(event);
  Thread& thread = work_.threads[event.thread];
  const StackId stack = work_.stack_of(event, thread);
  const Timestamp previous = std::exchange(thread.last_sample, event.time);
  if (sample.measure == Measure::unweighted)
    sample.weight = analysis::tick_length(previous, event.time, work_.reader.file().header.sampling_interval);

  CpuSection& cpu = work_.result.cpu;
  ++cpu.samples;
  const bool is_wall_time = analysis::clock_of(sample) == analysis::SampleClock::wall;
  const bool adds_only_waits =
      is_wall_time && work_.duplicates.has_cpu_samples_beside(work_.reader.file(), event.time);
  cpu.estimated = cpu.estimated || (sample.measure != Measure::cpu && !adds_only_waits);
  const CallTree::Node leaf = work_.tree[stack];  // a copy, as with_work() may add a node
  const bool waits = trusts_marks_ && !sample.managed ? leaf.waits_outside_managed_code : leaf.waits;
  const auto goes_on = [&](const analysis::TraceFile* began_in) {
    return work_.is_recorded_at(began_in, event.time);
  };
  const auto* compiling = work_.compilations.innermost(event.thread);
  const bool compiles = compiling != nullptr && goes_on(compiling->origin);
  const bool collects = goes_on(thread.collecting);
  const bool in_runtime = compiles || collects;
  const bool in_lock = thread.lock && goes_on(thread.lock->file);
  const bool in_wait = thread.wait && goes_on(thread.wait->file);
  if (is_wall_time && ((waits && !in_runtime) || in_lock || in_wait)) {
    work_.sampled_waits.add(stack, sample.weight);
    thread.last_sampled_wait = stack;
    if (!in_lock) accumulate(thread.sampled_wait, sample.weight);
    return;
  }
  thread.last_sampled_wait = 0;
  if (adds_only_waits) return;

  if (leaf.in_runtime) {
    const RuntimeWork doing = collects   ? RuntimeWork::gc
                              : compiles ? RuntimeWork::jit
                              : in_lock  ? RuntimeWork::locks
                                         : work_by_stack_or_thread(leaf, thread, event.time);
    add_sample(runtime_work_.at(static_cast<size_t>(doing)), sample.weight);
    running_.add(work_.tree.with_work(stack, doing), sample.weight);
  } else {
    running_.add(stack, sample.weight);
  }
  Callee callee = leaf.callee;
  if (compiles && callee != Callee::assembly_loader) callee = Callee::jit;
  if (collects) callee = thread.forced_collection ? Callee::gc_collect : Callee::allocator;
  if (!in_lock) sites_.add(event.time, static_cast<double>(sample.weight), stack, callee);
  if (!in_lock) work_.recent_work.add_sample(event.thread, event.time, sample.weight, leaf.in_web_server);
  const Interval stood_for{event.time - sample.weight, sample.weight};
  cpu.series.spread(stood_for);
  if (!thread.cpu_series.values().empty() || charted_threads_++ < max_charted_threads)
    thread.cpu_series.spread(stood_for);
  accumulate(thread.time.totals[index_of(TimeCategory::cpu)], sample.weight);
  if (in_runtime || in_lock) accumulate(thread.time.cpu_in_other_uses, sample.weight);

  const auto add_to_activity = [&](std::string_view root) {
    if (!root.empty())
      add_sample(bounded_entry(activities_, work_.names.intern(root), Names::other), sample.weight);
  };
  add_to_activity(sample.root_activity);
  if (sample.root_activity.empty() && has_activity_events_)
    add_to_activity(tracker_.current(event.thread).root);
}

void CpuCollector::finish() {
  CpuSection& cpu = work_.result.cpu;
  cpu.profile = work_.tree.profile(running_, CallTree::Blame::innermost);
  work_.result.history.cpu_sites = sites_.take();
  for (const auto& [name, sum] : activities_)
    cpu.activities.push_back({work_.names[name], sum.time, sum.samples});
  for (size_t doing = 0; doing < runtime_work_.size(); ++doing) {
    const SampledTime& sum = runtime_work_.at(doing);
    if (sum.samples > 0)
      cpu.runtime_work.push_back({std::string(runtime_work_names.at(doing)), sum.time, sum.samples});
  }
  keep_largest(cpu.activities, &SampledTime::time);
  keep_largest(cpu.runtime_work, &SampledTime::time);
  cpu.observed = work_.coverage.collected({nettrace::Kind::sample});
}

}  // namespace

CollectorPtr make_cpu_collector(Workspace& work) {
  return std::make_unique<CpuCollector>(work);
}

}  // namespace ep::report
