#include "daemon/recording/system_log.hpp"

#include <algorithm>

#include "config/presets.hpp"
#include "daemon/sources/names/name_tracker.hpp"
#include "ipc/procfs.hpp"
#include "nettrace/block_builder.hpp"

namespace ep::daemon {
namespace {

// Room reads the limits at least this often, so a calm process is not read more for these events.
constexpr Nanos calm_resource_interval = 5 * second;
// After a change it is read each second for this long, so that the rules can tell when trouble began.
constexpr Nanos close_look_length = 10 * second;

analysis::Resources resources_of(const Limits& limits) {
  const CpuQuota cpu = limits.cpu_quota.value_or(CpuQuota());
  const Usage memory = limits.cgroup_memory.value_or(Usage());
  return {.threads = static_cast<uint32_t>(limits.threads),
          .descriptors = limits.open_descriptors,
          .descriptor_limit = limits.descriptors.value_or(Usage()).limit,
          .newest_descriptors = limits.newest_descriptors,
          .sees_cgroup = limits.sees_cgroup,
          .memory_limit = memory.limit,
          .memory_used = memory.used,
          .heap_limit = limits.heap_limit,
          .cpu_quota = cpu.quota,
          .cpu_period = cpu.period,
          .throttled_periods = cpu.throttled_periods,
          .throttled_time = cpu.throttled_time,
          .cpu_time = limits.cpu_time};
}

bool is_climbing(const analysis::Resources& before, const analysis::Resources& now) {
  return now.threads >= before.threads + 8 || now.descriptors >= before.descriptors + 8 ||
         now.throttled_periods >= before.throttled_periods + 3 ||
         now.memory_used > before.memory_used + now.memory_limit / 50;
}

void name_crash_frames(std::vector<std::string>& frames, const nettrace::MethodMap& methods, Timestamp time) {
  for (std::string& frame : frames) {
    if (!frame.starts_with("0x")) continue;
    const uint64_t address = ipc::procfs::leading_number(std::string_view(frame).substr(2), 16);
    const nettrace::MethodPtr method = methods.find(address, time).method;
    if (method && !method->is_native()) frame = method->full_name();
  }
}

}  // namespace

void SystemLog::start(const config::Policy& policy) {
  // A policy that only names providers gets only their events.
  wants_exit_ = !policy.presets.empty() || policy.cpu;
  attachment_->exit_inquiry->prepare();
  if (config::has_preset(policy, config::Preset::counters) && attachment_->process->host_pid() != 0)
    io::spawn(shared_from_this(), follow_resources());
}

io::Task<> SystemLog::follow_resources() {
  Room& room = *attachment_->room;
  std::optional<analysis::Resources> before;
  Timestamp close_look_until = 0;
  // The sessions open first, so that a recording's first event shows that it hears from the app.
  co_await wake_.wait(monotonic_now() + second);
  while (!finished_) {
    co_await room.look(50 * millisecond);
    if (finished_) break;
    const Timestamp now = room.read_at();
    // A process that is ending has already given up its memory and its descriptors.
    if (room.limits().private_bytes != 0) {
      analysis::Resources resources = resources_of(room.limits());
      write(encode(resources), now);
      if (before && is_climbing(*before, resources)) close_look_until = now + close_look_length;
      before = std::move(resources);
    }
    const Nanos interval = now < close_look_until ? second : calm_resource_interval;
    co_await wake_.wait(shared_wake_near(now + interval));
  }
}

io::Task<> SystemLog::finish(Timestamp time) {
  finished_ = true;
  wake_.notify();
  if (!attachment_->process->gone() || std::exchange(asked_for_exit_, true)) co_return;
  const std::shared_ptr<NameTracker> names = attachment_->names.lock();
  std::optional<analysis::Exit> exit = co_await attachment_->exit_inquiry->result();
  if (!exit || !wants_exit_) co_return;
  if (names) name_crash_frames(exit->frames, *names->map(), time);
  write(encode(*exit), time);
}

void SystemLog::write(const nettrace::EncodedEvent& event, Timestamp time) const {
  nettrace::BlockBuilder builder;
  builder.add(event.at(time));
  emit_(std::make_shared<nettrace::Block>(builder.finish()));
}

}  // namespace ep::daemon
