#include "daemon/sources/sampling/sampling_group.hpp"

#include <ctime>

#include "base/text.hpp"
#include "daemon/process/proc_reader.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos drain_interval = 250 * millisecond;
constexpr Nanos reschedule_interval = second;
constexpr Nanos shortest_adapted_period = 250 * microsecond;
constexpr size_t max_inbox_samples = 20'000;

uint64_t count_context_switches(int pid) {
  uint64_t switches = 0;
  for (const int thread : ipc::procfs::list_threads(pid)) {
    const std::string line = ipc::procfs::read(pid, fmt::format("task/{}/schedstat", thread));
    switches += ipc::procfs::leading_number(split(line, ' ').back());
  }
  return switches;
}

// Samples are drained early enough to be named before the recording's release.
Nanos time_until_drain(const PerfEvents& events) {
  const Timestamp now = monotonic_now() + time_to_name_samples;
  return events.has_roomy_buffers() ? next_shared_wake(now) - now : drain_interval;
}

}  // namespace

std::optional<Nanos> process_cpu_time(int pid) {
  clockid_t clock{};
  timespec time{};
  if (pid == 0 || clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
    return std::nullopt;
  return time.tv_sec * second + time.tv_nsec;
}

SamplingGroup::SamplingGroup(const config::Cpu& settings, int pid)
    : settings_(settings),
      pid_(pid),
      schedule_(schedule_kernel_sampler(settings, {})),
      cpu_accounted_(process_cpu_time(pid).value_or(0)) {}

io::Task<Result<std::shared_ptr<SamplingGroup>>> SamplingGroup::join(config::Cpu settings, InboxPtr inbox) {
  static std::map<std::pair<uint32_t, double>, std::weak_ptr<SamplingGroup>> per_cpu_groups;
  std::erase_if(per_cpu_groups, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<SamplingGroup>& shared = per_cpu_groups[{settings.frequency, settings.budget}];
  std::shared_ptr<SamplingGroup> group = shared.lock();
  if (group && group->has_inboxes()) {
    group->inboxes_.emplace(inbox->pid, inbox);
    while (group->opening_) co_await group->changed_.wait();
  } else {
    shared = group = std::make_shared<SamplingGroup>(settings, 0);
    std::ignore = co_await group->start(inbox);
  }
  if (!group->failure_) co_return group;
  group->leave(inbox);

  group = std::make_shared<SamplingGroup>(settings, inbox->pid);
  const Status started = co_await group->start(inbox);
  if (!started) co_return started.error();
  co_return group;
}

io::Task<Status> SamplingGroup::start(InboxPtr inbox) {
  inboxes_.emplace(inbox->pid, inbox);
  co_await reschedule();
  Status opened = co_await open();
  opening_ = false;
  changed_.notify();
  if (opened) io::spawn(shared_from_this(), run());
  co_return opened;
}

void SamplingGroup::leave(const InboxPtr& inbox) {
  drain();
  std::erase_if(inboxes_, [&](const auto& entry) { return entry.second.lock() == inbox; });
  changed_.notify();
}

// A window is drained whole, as its samples' weights depend on their number.
void SamplingGroup::hurry() {
  if (open_schedule_.duty_cycle == 1) drain();
}

bool SamplingGroup::has_inboxes() {
  std::erase_if(inboxes_, [](const auto& entry) { return entry.second.expired(); });
  return !inboxes_.empty();
}

io::Task<Status> SamplingGroup::open() {
  const Nanos window_period = schedule_.period / (schedule_.duty_cycle < 1 ? period_divisor_ : 1);
  const auto job = [pid = pid_, window_period] {
    return pid == 0 ? PerfEvents::open_for_all_processes(window_period)
                    : PerfEvents::open_for_process(pid, window_period);
  };
  drained_at_ = monotonic_now();
  auto ran = co_await read_proc(job_queue(), job);
  if (!ran || !*ran) {
    failure_ = ran ? ran->error() : ran.error();
    for (const auto& [pid, weak] : inboxes_) {
      if (const InboxPtr inbox = weak.lock()) inbox->filled.notify();
    }
    co_return *failure_;
  }
  events_ = std::move(**ran);
  open_schedule_ = schedule_;
  if (!is_per_cpu()) descriptors_ = events_->descriptors();
  co_return Status();
}

void SamplingGroup::close() {
  release_off_thread(job_queue(), std::move(events_));
}

int SamplingGroup::job_queue() const {
  return is_per_cpu() ? cpu_events_queue : pid_;
}

io::Task<> SamplingGroup::pause(Nanos length) {
  const Timestamp end = monotonic_now() + length;
  while (has_inboxes() && monotonic_now() < end) co_await changed_.wait(end);
}

// Per-thread perf events cost the app time at each context switch, so their schedule depends on its rate of
// switches.
io::Task<> SamplingGroup::reschedule() {
  if (is_per_cpu()) co_return;
  Activity now{monotonic_now(), process_cpu_time(pid_).value_or(0), activity_.switches};
  const double seconds = static_cast<double>(now.time - activity_.time) / second;
  const double busy_cores = static_cast<double>(now.cpu - activity_.cpu) / second / seconds;
  // Counting reads a file for each thread, so it is skipped for an app that hardly runs.
  if (activity_.time == 0 || busy_cores > 0.01) {
    const auto count = [pid = pid_] { return count_context_switches(pid); };
    const auto counted = co_await read_proc(pid_, count, drain_interval);
    if (!counted) co_return;
    now.switches = *counted;
  }
  const uint64_t switches = now.switches - std::min(now.switches, activity_.switches);
  if (std::exchange(activity_, now).time == 0) co_return;
  schedule_ =
      schedule_kernel_sampler(settings_, {static_cast<double>(switches) / seconds, busy_cores, descriptors_});
}

io::Task<> SamplingGroup::run() {
  bool is_first = true;
  while (has_inboxes() && !failure_) {
    const bool in_windows = open_schedule_.duty_cycle < 1;
    co_await pause(in_windows || !events_ ? kernel_window : time_until_drain(*events_));
    const size_t samples = drain();
    if (in_windows && !is_per_cpu()) adapt_period(samples);
    if (in_windows) close();
    if (in_windows || std::exchange(is_first, false) ||
        monotonic_now() - activity_.time >= reschedule_interval) {
      co_await reschedule();
    }
    if (!in_windows && schedule_.duty_cycle == 1) {
      if (is_per_cpu() && has_inboxes() && hotplug_.has_new_cpu()) {
        close();
        std::ignore = co_await open();
      }
      continue;
    }
    // Even a disabled event costs at each switch, so between windows they are closed.
    drain();
    close();
    const auto between = static_cast<Nanos>(kernel_window * (1 / std::max(schedule_.duty_cycle, 1e-4) - 1));
    // The pause before the first window is half as long on average, as if the cycle had always run.
    co_await pause(jittered(between) - (in_windows ? 0 : between / 2));
    if (has_inboxes()) std::ignore = co_await open();
  }
  close();
}

// Threads that each run for less than a period in a window bring no samples at all. So the period shortens
// until some come, and lengthens again when more come than the schedule allows one busy core.
void SamplingGroup::adapt_period(size_t samples_in_window) {
  const auto allowed = static_cast<size_t>(kernel_window / open_schedule_.period);
  if (samples_in_window > allowed) {
    period_divisor_ = std::max<Nanos>(period_divisor_ / 2, 1);
  } else if (samples_in_window == 0 &&
             open_schedule_.period / period_divisor_ > shortest_adapted_period * 2) {
    period_divisor_ *= 2;
  }
}

size_t SamplingGroup::drain() {
  if (!events_ || !has_inboxes()) return 0;
  KernelRecords records;
  drained_at_ = monotonic_now();
  events_->drain(records);
  auto weight = static_cast<Nanos>(static_cast<double>(open_schedule_.period) / open_schedule_.duty_cycle);
  // A thread's timer starts afresh in each window, so where many threads each run a little, most of their
  // time brings no sample. The process's own clock says how much the samples stand for.
  if (const auto used = records.samples.empty() ? std::nullopt : process_cpu_time(pid_)) {
    const Nanos unaccounted = *used - std::exchange(cpu_accounted_, *used);
    if (open_schedule_.duty_cycle < 1) weight = std::max<Nanos>(unaccounted / std::ssize(records.samples), 1);
  }
  for (KernelSample& sample : records.samples) {
    sample.weight = weight;
    const auto [first, end] = inboxes_.equal_range(sample.pid);
    for (auto entry = first; entry != end; ++entry) {
      const InboxPtr inbox = entry->second.lock();
      if (inbox->samples.size() < max_inbox_samples) {
        inbox->samples.push_back(sample);
      } else {
        ++inbox->lost;
      }
    }
  }
  for (const auto& [pid, weak] : inboxes_) {
    const InboxPtr inbox = weak.lock();
    inbox->lost += records.lost;  // the kernel does not say whose they were
    if (!inbox->samples.empty() || inbox->lost > 0) inbox->filled.notify();
  }
  return records.samples.size();
}

}  // namespace ep::daemon
