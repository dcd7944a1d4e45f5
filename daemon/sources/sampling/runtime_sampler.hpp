#pragma once

#include "daemon/sources/names/native_code.hpp"
#include "daemon/sources/sampling/samplers.hpp"
#include "daemon/sources/sampling/sampling_budget.hpp"

namespace ep::daemon {

// Runs the runtime's own sampler, which stops every thread at each tick, in short bursts. Each burst's
// samples represent the time since the previous burst.
class RuntimeSampler : public CpuSource {
 public:
  RuntimeSampler(AttachmentPtr attachment, const config::Cpu& settings, std::shared_ptr<NameTracker> names);

  SamplerStatus status() const override;
  Timestamp complete_until(Timestamp now) const override { return std::min(now, burst_began_); }

 private:
  struct Burst {
    std::vector<nettrace::BlockPtr> blocks;
    std::vector<nettrace::Event> samples;  // in time order
    int64_t ticks = 0;
    size_t bytes = 0;
  };

  io::Task<Status> run() override;
  void on_abort() override;
  io::Task<> read_cpu_clocks();
  bool is_worth_a_burst() const;
  io::Task<Status> collect(Burst& burst, int64_t ticks);
  void read_burst(Burst& burst);
  bool is_running(const nettrace::Event& sample);
  io::Task<> name_native_aot_frames(const Burst& burst);
  io::Task<std::unordered_map<uint64_t, Nanos>> weigh_by_cpu_time(
      const std::vector<nettrace::Event>& running);
  // Gives how many it sent.
  io::Task<size_t> send_samples(Burst& burst, Nanos stands_for);

  AttachmentPtr attachment_;
  config::Cpu settings_;
  std::shared_ptr<NameTracker> names_;
  nettrace::FrameNamer namer_;
  std::shared_ptr<NativeCode> native_code_;
  std::shared_ptr<Session> session_;
  Timestamp burst_began_ = never;
  uint64_t bursts_ = 0;
  Nanos tick_cost_ = 500 * microsecond;  // until it has been measured
  bool tick_cost_measured_ = false;
  double duty_cycle_ = 0;
  double cost_ = 0;

  bool has_cpu_clocks_ = false;
  std::unordered_map<uint64_t, Nanos> cpu_accounted_;  // by thread
  Nanos process_cpu_at_last_burst_ = 0;
};

}  // namespace ep::daemon
