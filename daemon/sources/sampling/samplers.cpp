#include "daemon/sources/sampling/samplers.hpp"

#include "base/log.hpp"
#include "daemon/sources/sampling/kernel_sampler.hpp"
#include "daemon/sources/sampling/runtime_sampler.hpp"

namespace ep::daemon {
namespace {

// The kernel's sampler where it may be used, and else the runtime's.
class AutomaticSampler : public CpuSource {
 public:
  AutomaticSampler(AttachmentPtr attachment, const config::Cpu& settings, std::shared_ptr<NameTracker> names)
      : CpuSource(attachment->process),
        attachment_(std::move(attachment)),
        settings_(settings),
        names_(std::move(names)),
        inner_(std::make_shared<KernelSampler>(process_, settings_, names_)) {}

  SamplerStatus status() const override {
    SamplerStatus status = inner_->status();
    if (!why_not_kernel_.empty()) status.detail += "; " + why_not_kernel_;
    return status;
  }

  void hurry() override { inner_->hurry(); }
  std::vector<std::string> warnings() const override { return inner_->warnings(); }
  Timestamp complete_until(Timestamp now) const override { return inner_->complete_until(now); }

 private:
  io::Task<Status> run() override {
    Status status = co_await run_inner();
    if (status || stopping_ || process_->is_suspected()) co_return status;
    why_not_kernel_ = status.error().message;
    static log::Limiter lines(10, minute);
    if (lines.allows()) log::info("{}: using the runtime's sampler: {}", process_->label(), why_not_kernel_);
    inner_ = std::make_shared<RuntimeSampler>(attachment_, settings_, names_);
    status = co_await run_inner();
    co_return status;
  }

  io::Task<Status> run_inner() {
    inner_->start({.block = [this](const nettrace::BlockPtr& block) { emit(block); },
                   .gap = [this](const nettrace::Gap& gap) { emit(gap); },
                   .changed = [this] { wake_.notify(); }});
    while (!inner_->ended()) {
      if (inner_->state() == State::streaming) set_streaming();
      co_await wake_.wait();
    }
    if (const auto& failure = inner_->failure()) co_return *failure;
    co_return Status();
  }

  void on_stop() override { inner_->stop(); }
  void on_abort() override { inner_->abort(); }

  AttachmentPtr attachment_;
  config::Cpu settings_;
  std::shared_ptr<NameTracker> names_;
  std::shared_ptr<CpuSource> inner_;
  std::string why_not_kernel_;
};

}  // namespace

void CpuSource::add_sample(const nettrace::Sample& sample, Timestamp time, uint64_t thread,
                           nettrace::Stack stack) {
  builder_.add(encode(sample).at(time, thread, stack));
  if (builder_.full()) flush_samples();
}

void CpuSource::flush_samples() {
  if (!builder_.empty()) emit(std::make_shared<nettrace::Block>(builder_.finish()));
}

std::shared_ptr<CpuSource> make_cpu_source(const AttachmentPtr& attachment, const config::Cpu& settings,
                                           const std::shared_ptr<NameTracker>& names) {
  using enum config::Cpu::Sampler;
  if (settings.sampler == runtime || settings.mode == config::Cpu::Mode::wall) {
    return std::make_shared<RuntimeSampler>(attachment, settings, names);
  }
  if (settings.sampler == kernel)
    return std::make_shared<KernelSampler>(attachment->process, settings, names);
  return std::make_shared<AutomaticSampler>(attachment, settings, names);
}

}  // namespace ep::daemon
