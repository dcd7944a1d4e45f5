#pragma once

#include "daemon/sources/names/native_code.hpp"
#include "daemon/sources/sampling/samplers.hpp"
#include "daemon/sources/sampling/sampling_group.hpp"

namespace ep::daemon {

// The kernel's samples of one process, as the runtime sampler's events.
class KernelSampler : public CpuSource {
 public:
  KernelSampler(ProcessPtr process, const config::Cpu& settings, const std::shared_ptr<NameTracker>& names);

  SamplerStatus status() const override;
  Timestamp complete_until(Timestamp now) const override;

 private:
  io::Task<Status> run() override;
  io::Task<> send_samples();

  config::Cpu settings_;
  std::shared_ptr<NativeCode> native_code_;
  SamplingGroup::Inbox inbox_;
  std::shared_ptr<SamplingGroup> group_;
  Timestamp sending_from_ = never;
};

}  // namespace ep::daemon
