#pragma once

#include "daemon/sources/names/native_code.hpp"
#include "daemon/sources/sampling/samplers.hpp"
#include "daemon/sources/sampling/sampling_group.hpp"

namespace ep::daemon {

// Gives the kernel's samples of one process, as events of the same type as the runtime sampler's.
class KernelSampler : public CpuSource {
 public:
  KernelSampler(ProcessPtr process, const config::Cpu& settings, const std::shared_ptr<NameTracker>& names);

  SamplerStatus status() const override;
  void hurry() override;
  Timestamp complete_until(Timestamp now) const override;

 private:
  io::Task<Status> run() override;
  void on_stop() override { inbox_->filled.notify(); }
  void on_abort() override { inbox_->filled.notify(); }
  std::vector<KernelSample> take_samples(Timestamp until);
  io::Task<> send_samples(Timestamp until);
  io::Task<> prepare_stacks(std::vector<KernelSample>& samples);

  config::Cpu settings_;
  std::shared_ptr<NativeCode> native_code_;
  SamplingGroup::InboxPtr inbox_ = std::make_shared<SamplingGroup::Inbox>();
  std::shared_ptr<SamplingGroup> group_;
  Timestamp sending_from_ = never;
};

}  // namespace ep::daemon
