#include "analysis/aggregates/collector.hpp"

namespace ep::report {
namespace {

// Adds up the gaps, by policy and reason.
class LossCollector : public Collector {
 public:
  explicit LossCollector(Workspace& work) : work_(work) {}

  bool reads(const nettrace::EventType& type) const override {
    using enum nettrace::Kind;
    return is_one_of(type, own_gap);
  }

  void observe(const nettrace::Event& event) override {
    add(work_.reader.file().process.policy, nettrace::decode_gap(event), event.time);
  }

  void finish() override {
    Aggregates& result = work_.result;
    for (const analysis::TraceFile& file : work_.process.files) {
      // Our own files are skipped, because their losses have already been counted from their Gap events.
      if (!file.is_ours && file.lost > 0 && file.first <= result.end && file.last >= result.start)
        add("", {nettrace::GapReason::runtime_buffer, file.lost}, file.first);
    }
    for (const auto& [key, loss] : causes_) result.losses.causes.push_back(loss);
    keep_largest(result.losses.causes, [](const Loss& loss) { return std::pair(loss.off, loss.events); });
    for (Loss& loss : result.losses.causes) loss.commonest_event = commonest_event_of(loss.policy);
  }

 private:
  void add(const std::string& policy, const nettrace::Gap& gap, Timestamp time) {
    const NameId name = work_.names.intern(policy);
    Loss& loss = causes_.try_emplace({name, gap.reason}, Loss{work_.names[name], gap.reason}).first->second;
    loss.since = std::min(loss.since, time - std::min(gap.length, time - work_.result.start));
    loss.events += gap.events;
    accumulate(loss.off, gap.length);
    work_.result.losses.events += gap.events;
  }

  std::string commonest_event_of(const std::string& policy) const {
    std::map<std::string_view, uint64_t> counts;
    for (const analysis::TraceFile& file : work_.process.files) {
      if (file.process.policy != policy) continue;
      for (const analysis::EventCount& type : file.types) {
        if (!nettrace::is_bookkeeping(type.kind)) counts[type.name] += type.count;
      }
    }
    const auto top = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    return top == counts.end() ? "" : Names::bounded(top->first);
  }

  Workspace& work_;
  std::map<std::pair<NameId, nettrace::GapReason>, Loss> causes_;
};

}  // namespace

CollectorPtr make_loss_collector(Workspace& work) {
  return std::make_unique<LossCollector>(work);
}

}  // namespace ep::report
