#include "daemon/sources/sampling/runtime_sampler.hpp"

#include <algorithm>

#include "analysis/events/runtime_events.hpp"
#include "analysis/profile/wait_frames.hpp"
#include "daemon/process/proc_reader.hpp"
#include "daemon/sources/sampling/sampling_group.hpp"

namespace ep::daemon {
namespace {

using nettrace::Kind;
using Measure = nettrace::Sample::Measure;

constexpr uint64_t burst_buffer = 32 * mebibyte;
// Only some bursts measure how long a tick suspends the app, because that needs the runtime's provider, and
// enabling it has side effects.
constexpr uint64_t bursts_between_measurements = 8;
constexpr int most_idle_stretch = 4;
// A thread with less CPU time than this for each sample only woke to be sampled. Its time is carried over to
// later bursts.
constexpr Nanos least_weight = 50 * microsecond;
constexpr size_t max_accounted_threads = 8192;

SessionSettings burst_settings(bool with_suspensions) {
  SessionSettings settings{
      {{.name = std::string(nettrace::sampler_provider), .keywords = 0}}, burst_buffer, 0, true};
  if (with_suspensions) {
    settings.providers.push_back({.name = std::string(nettrace::runtime_provider),
                                  .keywords = 0x1,
                                  .events = {config::EventFilter::Mode::include, {3, 9}}});
  }
  return settings;
}

}  // namespace

RuntimeSampler::RuntimeSampler(AttachmentPtr attachment, const config::Cpu& settings,
                               std::shared_ptr<NameTracker> names)
    : CpuSource(attachment->process),
      attachment_(std::move(attachment)),
      settings_(settings),
      names_(std::move(names)),
      namer_(names_ ? names_->map() : nullptr) {}

io::Task<> RuntimeSampler::read_cpu_clocks() {
  const int pid = process_->host_pid();
  if (pid == 0 || settings_.mode != config::Cpu::Mode::cpu) co_return;
  auto times = co_await process_->threads.all_cpu_times(pid);
  cpu_accounted_ = std::move(times);
  has_cpu_clocks_ = !cpu_accounted_.empty();
}

// An idle app is not sampled until it has used one sampling period of CPU time, and at least 10 ms.
bool RuntimeSampler::is_worth_a_burst() const {
  if (process_->is_suspected()) return false;
  const auto used = has_cpu_clocks_ ? process_cpu_time(process_->host_pid()) : std::nullopt;
  return !used ||
         *used - process_cpu_at_last_burst_ >= std::max(second / settings_.frequency, 10 * millisecond);
}

io::Task<Status> RuntimeSampler::run() {
  co_await read_cpu_clocks();
  if (process_->facts().major < 5) {
    warnings_.emplace_back(
        "on .NET Core 3.1 other sessions can stop or prolong the runtime's sampler; prefer sampler: kernel");
  }
  const Status room = co_await attachment_->room->admit(session_cost);
  if (!room) co_return room;
  set_streaming();
  Timestamp last_burst = monotonic_now();
  co_await wait_out_start_up();
  // Waiting threads are recognised by the method names in their stacks, so sampling waits for the first
  // snapshot.
  while (names_ && !names_->has_snapshot() && !stopping_ && monotonic_now() < last_burst + 2 * second) {
    co_await pause_until(monotonic_now() + 50 * millisecond);
  }
  Nanos wait = 50 * millisecond;
  int idle_stretch = 1;
  while (true) {
    co_await pause_until(monotonic_now() + jittered(wait));
    if (stopping_) co_return Status();
    const BurstSchedule schedule = schedule_bursts(settings_, tick_cost_);
    wait = schedule.interval;
    if (!is_worth_a_burst()) {
      duty_cycle_ = cost_ = 0;
      continue;
    }

    const Timestamp began = burst_began_ = monotonic_now();
    Burst burst;
    Status collected = co_await collect(burst, schedule.ticks);
    read_burst(burst);
    co_await name_native_aot_frames(burst);
    const Nanos stands_for = began - std::exchange(last_burst, began);
    const size_t sent = co_await send_samples(burst, stands_for);
    burst_began_ = never;
    if (!collected) co_return collected;
    process_cpu_at_last_burst_ = process_cpu_time(process_->host_pid()).value_or(0);

    // A burst lasts longer than planned if its stop has to wait. The pause after it is then longer too.
    const Nanos cost = burst_cost(burst.ticks, tick_cost_);
    idle_stretch = sent > 0 || has_cpu_clocks_ ? 1 : std::min(idle_stretch + 1, most_idle_stretch);
    const Nanos interval = std::max(schedule.interval * idle_stretch, time_to_afford(settings_, cost));
    duty_cycle_ = std::min(
        1.0, static_cast<double>(burst.ticks * (runtime_tick + tick_cost_)) / static_cast<double>(interval));
    cost_ = static_cast<double>(cost) / static_cast<double>(interval);
    wait = std::max(interval - (monotonic_now() - began), 10 * millisecond);
  }
}

io::Task<Status> RuntimeSampler::collect(Burst& burst, int64_t ticks) {
  const bool measures = !tick_cost_measured_ || bursts_ < 3 || bursts_ % bursts_between_measurements == 0;
  ++bursts_;
  session_ = std::make_shared<Session>(attachment_, burst_settings(measures));
  // The first tick comes at once, and one more while the stop is on its way.
  session_->stop_after((ticks - 1) * (runtime_tick + std::min(tick_cost_, runtime_tick)));
  session_->start({.block =
                       [this, &burst](const nettrace::BlockPtr& block) {
                         burst.bytes += block->rows.size();
                         if (burst.bytes <= burst_buffer / 8) return burst.blocks.push_back(block);
                         emit(nettrace::Gap{nettrace::GapReason::other, block->events, 0});
                       },
                   .gap = [this](const nettrace::Gap& gap) { emit(gap); },
                   .changed = [this] { wake_.notify(); }});
  while (!session_->ended()) co_await wake_.wait();
  const std::shared_ptr<Session> session = std::exchange(session_, nullptr);
  for (const std::string& warning : session->warnings()) {
    if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(warning);
  }
  if (const auto& failure = session->failure()) co_return *failure;
  co_return Status();
}

void RuntimeSampler::on_abort() {
  if (session_) session_->abort();
}

void RuntimeSampler::read_burst(Burst& burst) {
  nettrace::Merger merger;
  for (const nettrace::BlockPtr& block : burst.blocks) merger.push(block);
  std::unordered_map<uint64_t, int64_t> samples_of_thread;
  std::unordered_map<uint64_t, Timestamp> suspended_at;
  Nanos suspended = 0;
  int64_t suspensions = 0;
  while (const nettrace::Event* event = merger.next(never)) {
    const Kind kind = event->type->kind;
    if (kind == Kind::sample) {
      burst.samples.push_back(*event);
      burst.ticks = std::max(burst.ticks, ++samples_of_thread[event->thread]);
    } else if (kind == Kind::suspend_begin && analysis::decode_suspend_begin(*event).for_sampler) {
      suspended_at[event->thread] = event->time;
    } else if (const auto began = suspended_at.find(event->thread);
               kind == Kind::restart_end && began != suspended_at.end()) {
      suspended += std::clamp<Nanos>(event->time - began->second, 0, second);
      ++suspensions;
      suspended_at.erase(began);
    }
  }
  if (suspensions == 0) return;
  const Nanos measured = suspended / suspensions;
  tick_cost_ = std::exchange(tick_cost_measured_, true) ? (tick_cost_ + measured) / 2 : measured;
}

bool RuntimeSampler::is_running(const nettrace::Event& sample) {
  if (sample.stack.empty()) return false;
  // A sample's "in managed code" flag is unreliable. It is set in a sleeping thread's first sample of a
  // session, and from .NET 9 it is clear in managed loops.
  const bool outside_managed_code = !nettrace::decode_sample(sample).managed &&
                                    analysis::marks_managed_samples(std::to_string(process_->facts().major));
  if (!names_) return has_cpu_clocks_ || !outside_managed_code;
  return !analysis::is_waiting(sample.stack, sample.time, namer_, outside_managed_code);
}

// A Native AOT runtime reports no method names, so they come from the program's symbols.
io::Task<> RuntimeSampler::name_native_aot_frames(const Burst& burst) {
  const int pid = process_->host_pid();
  if (pid == 0 || !names_ || !names_->is_native_aot()) co_return;
  if (!native_code_) native_code_ = std::make_shared<NativeCode>(pid, names_->map());
  std::set<uint64_t> addresses;
  for (const nettrace::Event& sample : burst.samples)
    addresses.insert(sample.stack.begin(), sample.stack.end());
  auto name = [code = native_code_, addresses, time = burst_began_] {
    for (const uint64_t address : addresses) code->name(address, time);
    return code->warnings();
  };
  const auto warnings = co_await read_proc(pid, std::move(name));
  if (!warnings) co_return;
  for (const std::string& warning : *warnings) {
    if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(warning);
  }
}

// The CPU time that a thread has used since it was last accounted for is divided equally among its samples.
io::Task<std::unordered_map<uint64_t, Nanos>> RuntimeSampler::weigh_by_cpu_time(
    const std::vector<nettrace::Event>& running) {
  std::unordered_map<uint64_t, Nanos> weights;
  std::vector<uint64_t> threads;
  for (const nettrace::Event& sample : running) {
    if (++weights[sample.thread] == 1) threads.push_back(sample.thread);
  }
  if (cpu_accounted_.size() > max_accounted_threads) co_await read_cpu_clocks();
  const ThreadTable::CpuTimes times = co_await process_->threads.cpu_times(process_->host_pid(), threads);
  for (auto& [thread, weight] : weights) {
    const int64_t samples = std::exchange(weight, 0);
    if (!times.contains(thread)) continue;
    const Nanos used = times.at(thread);
    Nanos& accounted = cpu_accounted_[thread];
    if (used < accounted) accounted = 0;  // a new thread with an old id
    if ((used - accounted) / samples >= least_weight)
      weight = (used - std::exchange(accounted, used)) / samples;
  }
  co_return weights;
}

io::Task<size_t> RuntimeSampler::send_samples(Burst& burst, Nanos stands_for) {
  const bool is_wall = settings_.mode == config::Cpu::Mode::wall;
  if (!is_wall)
    std::erase_if(burst.samples, [&](const nettrace::Event& sample) { return !is_running(sample); });
  std::unordered_map<uint64_t, Nanos> weights;
  if (has_cpu_clocks_) {
    auto weighed = co_await weigh_by_cpu_time(burst.samples);
    weights = std::move(weighed);
  }
  const Measure measure = is_wall ? Measure::wall : has_cpu_clocks_ ? Measure::cpu : Measure::estimated_cpu;
  size_t sent = 0;
  for (const nettrace::Event& sample : burst.samples) {
    const Nanos weight = has_cpu_clocks_ ? weights[sample.thread] : stands_for / burst.ticks;
    if (weight == 0) continue;
    add_sample({.managed = !is_wall || is_running(sample), .measure = measure, .weight = weight}, sample.time,
               sample.thread, sample.stack);
    ++sent;
  }
  flush_samples();
  co_return sent;
}

SamplerStatus RuntimeSampler::status() const {
  const bool is_wall = settings_.mode == config::Cpu::Mode::wall;
  const std::string_view weights =
      is_wall           ? "waiting threads too"
      : has_cpu_clocks_ ? "weighted by each thread's CPU time"
                        : "known waits left out, as the app's threads could not be read from /proc";
  return {config::Cpu::Sampler::runtime, fmt::format("in bursts, {}", weights), duty_cycle_, cost_,
          !is_wall && !has_cpu_clocks_};
}

}  // namespace ep::daemon
