#include "analysis/report/collectors.hpp"
#include "base/text.hpp"

namespace ep::report {
namespace {

constexpr auto tier_names =
    std::to_array<std::string_view>({"unknown tier", "unoptimised", "optimised", "tier 0", "tier 1",
                                     "on-stack replacement", "tier 0 instrumented", "tier 1 instrumented"});

bool is_compiled_in_background(uint32_t tier) {
  return tier == 4 || tier == 7;
}

}  // namespace

JitCollector::JitCollector(Workspace& work) : work_(work) {
  work.report.jit.series = work.new_series();
}

void JitCollector::on_start(const nettrace::Event& event) {
  constexpr size_t max_nesting = 16;  // compiling can run a static constructor, which needs compiling
  Cursor in(event.payload);
  const uint64_t method = in.u64();
  in.skip(12);
  work_.stack_of(event);  // for the thread's entry method
  std::vector<Thread::Compiling>& compiling = work_.threads[event.thread].compiling;
  if (compiling.size() == max_nesting) compiling.clear();
  compiling.push_back({method, event.time, in.u32(), &work_.reader.file()});
}

std::optional<Moment> JitCollector::on_load(const nettrace::Event& event) {
  Cursor in(event.payload);
  const uint64_t method = in.u64();
  Thread& thread = work_.threads[event.thread];
  const auto started = std::find_if(thread.compiling.rbegin(), thread.compiling.rend(),
                                    [&](const Thread::Compiling& open) { return open.method == method; });
  if (started == thread.compiling.rend()) return std::nullopt;
  const Moment moment{started->start, event.time - started->start, event.thread};
  const uint32_t il_bytes = started->il_bytes;
  thread.compiling.erase(std::prev(started.base()), thread.compiling.end());

  in.skip(24);
  const uint32_t tier = (in.u32() >> 7) & 7;
  method_.clear();
  append_utf8(method_, in.utf16z());
  method_ += '.';
  append_utf8(method_, in.utf16z());
  if (method_.size() > Names::max_bytes) method_ = valid_utf8(method_, Names::max_bytes);
  if (is_compiled_in_background(tier) && thread.role == Role::unknown) thread.role = Role::tiered_jit;

  work_.report.jit.compile.add(moment);
  work_.report.jit.series.spread(moment);
  tiers_.at(tier).add(moment);
  if (slowest_.takes(moment.length)) slowest_.add({method_, tier_names.at(tier), il_bytes, moment});
  work_.threads.record(Use::jit, moment, method_);
  return moment;
}

bool JitCollector::ends_a_batch(const nettrace::EventType& type) {
  constexpr uint32_t background_jit_stop = 284;
  return type.id == background_jit_stop && type.provider == nettrace::runtime_provider;
}

void JitCollector::on_batch_end(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(6);
  ++work_.report.jit.background_batches;
  work_.report.jit.background_methods += in.u32();
}

// The ends of the compilations under way may be among what was lost.
void JitCollector::on_gap() {
  const std::string& policy = work_.reader.file().process.policy;
  for (auto& [id, thread] : work_.threads.all())
    std::erase_if(thread.compiling,
                  [&](const Thread::Compiling& open) { return open.file->process.policy == policy; });
}

void JitCollector::finish() {
  JitSection& jit = work_.report.jit;
  for (size_t tier = 0; tier < tiers_.size(); ++tier) {
    if (tiers_.at(tier).count() > 0) jit.tiers.push_back({tier_names.at(tier), tiers_.at(tier)});
  }
  keep_largest(jit.tiers, [](const JitSection::Tier& tier) { return tier.compile.total(); });
  jit.slowest = slowest_.take_sorted();
}

}  // namespace ep::report
