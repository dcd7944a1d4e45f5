#pragma once

#include "config/config.hpp"
#include "daemon/sources/names/name_tracker.hpp"
#include "nettrace/block_builder.hpp"

namespace ep::daemon {

struct SamplerStatus {
  config::Cpu::Sampler sampler = config::Cpu::Sampler::runtime;
  std::string detail;  // how it samples; under `auto`, why not by the kernel and what would allow that
  double duty_cycle = 1;
  double estimated_cost = 0;  // a share of the app's time
  bool estimated_weights = false;
};

class CpuSource : public Source {
 public:
  using Source::Source;
  virtual SamplerStatus status() const = 0;
  // Fetches the samples that are waiting in a buffer.
  virtual void hurry() {}

 protected:
  // In time order.
  void add_sample(const nettrace::Sample& sample, Timestamp time, uint64_t thread, nettrace::Stack stack);
  void flush_samples();

 private:
  nettrace::BlockBuilder builder_;
};

// `names` is null with `rundown: false`.
std::shared_ptr<CpuSource> make_cpu_source(const AttachmentPtr& attachment, const config::Cpu& settings,
                                           const std::shared_ptr<NameTracker>& names);

// Gives a LibraryLoad event for each native library that the process maps.
SourcePtr make_library_source(const ProcessPtr& process);

}  // namespace ep::daemon
