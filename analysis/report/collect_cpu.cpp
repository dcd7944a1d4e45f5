#include "analysis/profile/wait_frames.hpp"
#include "analysis/report/collectors.hpp"

namespace ep::report {
namespace {

constexpr size_t max_charted_threads = 2000;

// The runtime's sampler sleeps between ticks, so they come later than the stream's header says.
Nanos tick_length(Nanos since_last, Nanos interval) {
  return since_last > 0 && since_last / 20 <= interval ? since_last : interval;
}

}  // namespace

CpuCollector::CpuCollector(Workspace& work)
    : work_(work), trusts_marks_(analysis::marks_managed_samples(work.report.runtime_version)) {
  work.report.cpu.series = work.new_series();
}

void CpuCollector::on_activity(const nettrace::Event& event) {
  has_activity_events_ = true;
  tracker_.observe(event);
}

void CpuCollector::on_sample(const nettrace::Event& event) {
  using Measure = nettrace::Sample::Measure;
  nettrace::Sample sample = nettrace::decode_sample(event);
  Thread& thread = work_.threads[event.thread];
  const StackId stack = work_.stack_of(event, thread);
  const Nanos since_last = event.time - std::exchange(thread.last_sample, event.time);
  if (sample.measure == Measure::unweighted)
    sample.weight = tick_length(since_last, work_.reader.file().header.sampling_interval);

  CpuSection& cpu = work_.report.cpu;
  ++cpu.samples;
  const bool is_wall_time = analysis::clock_of(sample) == analysis::SampleClock::wall;
  const bool adds_only_waits =
      is_wall_time && work_.coverage.has_cpu_samples_beside(work_.reader.file(), event.time);
  cpu.estimated = cpu.estimated || (sample.measure != Measure::cpu && !adds_only_waits);
  const CallTree::Node& leaf = work_.tree[stack];
  const bool waits = trusts_marks_ && !sample.managed ? leaf.waits_outside_managed_code : leaf.waits;
  // What began in a recording that is over has ended unseen.
  const auto goes_on = [&](const analysis::TraceFile* began_in) {
    return began_in != nullptr && event.time <= work_.coverage.recording_end(*began_in);
  };
  const bool in_runtime =
      (!thread.compiling.empty() && goes_on(thread.compiling.back().file)) || goes_on(thread.collecting);
  const bool in_lock = thread.lock && goes_on(thread.lock->file);
  const bool in_wait = thread.wait && goes_on(thread.wait->file);
  if (is_wall_time && ((waits && !in_runtime) || in_lock || in_wait)) {
    blocked_.add(stack, sample.weight);
    if (!in_lock) accumulate(thread.sampled_wait, sample.weight);
    return;
  }
  if (adds_only_waits) return;

  running_.add(stack, sample.weight);
  const Moment stood_for{event.time - sample.weight, sample.weight};
  cpu.series.spread(stood_for);
  if (!thread.cpu_series.values().empty() || charted_threads_++ < max_charted_threads)
    thread.cpu_series.spread(stood_for);
  // The thread's bar has parts of their own for these.
  if (!in_runtime && !in_lock) accumulate(thread.time.totals[index_of(Use::cpu)], sample.weight);

  const auto add_to_activity = [&](std::string_view root) {
    if (!root.empty())
      accumulate(bounded_entry(activities_, work_.names.intern(root), Names::other), sample.weight);
  };
  add_to_activity(sample.root_activity);
  if (sample.root_activity.empty() && has_activity_events_)
    add_to_activity(tracker_.current(event.thread).root);
}

void CpuCollector::finish() {
  CpuSection& cpu = work_.report.cpu;
  cpu.profile = work_.tree.profile(running_, CallTree::Blame::innermost);
  cpu.activities = work_.tallies(activities_);
  cpu.observed = work_.coverage.observed({nettrace::Kind::sample});
}

}  // namespace ep::report
