#include "daemon/sources/sampling/kernel_sampler.hpp"

#include <algorithm>

#include "daemon/process/proc_reader.hpp"

namespace ep::daemon {

KernelSampler::KernelSampler(ProcessPtr process, const config::Cpu& settings,
                             const std::shared_ptr<NameTracker>& names)
    : CpuSource(std::move(process)), settings_(settings) {
  inbox_->pid = process_->host_pid();
  if (names) native_code_ = std::make_shared<NativeCode>(inbox_->pid, names->map());
}

io::Task<Status> KernelSampler::run() {
  if (inbox_->pid == 0) {
    co_return fail(
        "the kernel's sampler cannot be used: the app is not visible in eventpiped's PID namespace; share "
        "that (shareProcessNamespace, or --pid), and allow perf_event_open");
  }
  auto group = co_await SamplingGroup::join(settings_, inbox_);
  if (!group) co_return fail("the kernel's sampler cannot be used: {}", group.error().message);
  group_ = *group;
  set_streaming();
  while (!stopping_ && !group_->failure()) {
    // While the events are open, the next drain comes before this deadline.
    const bool is_between_windows = group_->drained_until() == never;
    const Timestamp deadline =
        monotonic_now() + arrival_delay + (is_between_windows ? 0 : shared_wake_interval);
    co_await inbox_->filled.wait(inbox_->samples.empty() && inbox_->lost == 0 ? never : deadline);
    // Younger samples wait until the runtime has announced the methods that they are in.
    co_await send_samples(native_code_ ? monotonic_now() - arrival_delay : never);
  }
  group_->leave(inbox_);
  co_await send_samples(never);
  if (const auto& failure = group_->failure())
    co_return fail("the kernel's sampler stopped: {}", failure->message);
  co_return Status();
}

void KernelSampler::hurry() {
  if (group_ && !ended()) group_->hurry();
}

std::vector<KernelSample> KernelSampler::take_samples(Timestamp until) {
  std::vector<KernelSample>& all = inbox_->samples;
  std::ranges::sort(all, {}, &KernelSample::time);
  const auto end = std::ranges::upper_bound(all, until, {}, &KernelSample::time);
  std::vector<KernelSample> taken(std::make_move_iterator(all.begin()), std::make_move_iterator(end));
  all.erase(all.begin(), end);
  return taken;
}

io::Task<> KernelSampler::send_samples(Timestamp until) {
  if (inbox_->lost > 0)
    emit(nettrace::Gap{nettrace::GapReason::kernel_buffer, std::exchange(inbox_->lost, 0), 0});
  std::vector<KernelSample> samples = take_samples(until);
  if (samples.empty()) co_return;
  sending_from_ = samples.front().time - 1;
  std::vector<int> outer_ids(samples.size());
  std::ranges::transform(samples, outer_ids.begin(), &KernelSample::thread);
  const std::vector<uint64_t> threads = co_await process_->threads.inner_ids(inbox_->pid, outer_ids);
  if (native_code_) co_await prepare_stacks(samples);
  for (size_t i = 0; i < samples.size(); ++i) {
    add_sample({.measure = nettrace::Sample::Measure::cpu, .weight = samples[i].weight}, samples[i].time,
               threads[i], samples[i].frames);
  }
  flush_samples();
  sending_from_ = never;
}

io::Task<> KernelSampler::prepare_stacks(std::vector<KernelSample>& samples) {
  // The job has a copy, so that the samples can go out as they are if it is stuck.
  auto prepare = [code = native_code_, copy = samples]() mutable {
    for (KernelSample& sample : copy) code->prepare_stack(sample.frames, sample.top, sample.time);
    return std::pair(std::move(copy), code->warnings());
  };
  auto prepared = co_await read_proc(inbox_->pid, std::move(prepare));
  if (prepared) {
    std::tie(samples, warnings_) = std::move(*prepared);
  } else {
    warnings_.assign(1, "native frames have no names: " + prepared.error().message);
  }
}

Timestamp KernelSampler::complete_until(Timestamp now) const {
  const std::vector<KernelSample>& samples = inbox_->samples;
  const Timestamp waiting =
      samples.empty() ? never : std::ranges::min_element(samples, {}, &KernelSample::time)->time - 1;
  return std::min({now, waiting, sending_from_, group_ ? group_->drained_until() : never});
}

SamplerStatus KernelSampler::status() const {
  SamplerStatus status{.sampler = config::Cpu::Sampler::kernel, .detail = "not running", .duty_cycle = 0};
  if (!group_) return status;
  status.detail = group_->is_per_cpu() ? "one event for each CPU" : "events on each thread";
  status.duty_cycle = group_->schedule().duty_cycle;
  status.estimated_cost = group_->schedule().cost;
  return status;
}

}  // namespace ep::daemon
