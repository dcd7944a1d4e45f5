#include "analysis/aggregates/collector.hpp"
#include "base/text.hpp"

namespace ep::report {
namespace {

constexpr auto tier_names =
    std::to_array<std::string_view>({"unknown tier", "unoptimised", "optimised", "tier 0", "tier 1",
                                     "on-stack replacement", "tier 0 instrumented", "tier 1 instrumented"});

bool is_compiled_in_background(uint32_t tier) {
  return tier == 4 || tier == 7;
}

class JitCollector : public Collector {
 public:
  explicit JitCollector(Workspace& work) : work_(work) { work.result.jit.series = work.new_series(); }

  bool reads(const nettrace::EventType& type) const override {
    return is_one_of(type, nettrace::Kind::jit_start, nettrace::Kind::method_load) ||
           analysis::ends_background_jit(type);
  }
  void observe(const nettrace::Event& event) override;
  void forget_unfinished() override {
    work_.compilations.forget_if(
        [&](const analysis::TraceFile* file) { return work_.is_of_current_policy(file); });
  }
  void finish() override;

 private:
  void on_load(const nettrace::Event& event);

  Workspace& work_;
  std::array<Distribution, tier_names.size()> tiers_;
  Longest<Compilation> slowest_{max_rows};
  std::string method_;
};

void JitCollector::observe(const nettrace::Event& event) {
  if (event.type->kind == nettrace::Kind::method_load) return on_load(event);
  if (event.type->kind == nettrace::Kind::jit_start) {
    work_.stack_of(event);  // for the thread's entry method
    return work_.compilations.start(event, &work_.reader.file());
  }
  ++work_.result.jit.background_batches;
  work_.result.jit.background_methods += analysis::decode_background_jit_methods(event);
}

void JitCollector::on_load(const nettrace::Event& event) {
  const analysis::MethodLoad load = analysis::decode_method_load(event);
  Thread& thread = work_.threads[event.thread];
  const auto started = work_.compilations.finish(event.thread, load);
  if (!started) return;
  const Interval interval{started->time, event.time - started->time, event.thread};
  method_.clear();
  append_utf8(method_, load.type);
  method_ += '.';
  append_utf8(method_, load.name);
  if (method_.size() > Names::max_bytes) method_ = Names::bounded(method_);
  if (is_compiled_in_background(load.tier) && thread.role == Role::unknown) thread.role = Role::tiered_jit;

  work_.result.jit.compile.add(interval);
  work_.result.jit.series.spread(interval);
  tiers_.at(load.tier).add(interval);
  if (slowest_.takes(interval.length))
    slowest_.add({method_, tier_names.at(load.tier), started->jit.il_bytes, interval});
  work_.add_span(TimeCategory::jit, interval, method_);
}

void JitCollector::finish() {
  JitSection& jit = work_.result.jit;
  for (size_t tier = 0; tier < tiers_.size(); ++tier) {
    if (tiers_.at(tier).count() > 0) jit.tiers.push_back({tier_names.at(tier), tiers_.at(tier)});
  }
  keep_largest(jit.tiers, [](const JitSection::Tier& tier) { return tier.compile.total(); });
  jit.slowest = slowest_.take_sorted();
}

}  // namespace

CollectorPtr make_jit_collector(Workspace& work) {
  return std::make_unique<JitCollector>(work);
}

}  // namespace ep::report
