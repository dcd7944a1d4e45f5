#include "analysis/aggregates/collector.hpp"
#include "analysis/aggregates/site_tracks.hpp"
#include "base/units.hpp"

namespace ep::report {
namespace {

class AllocationCollector : public Collector {
 public:
  explicit AllocationCollector(Workspace& work) : work_(work) {
    work.result.allocations.series = work.new_series();
    work.result.history.sampled_allocation = work.new_track();
  }

  bool reads(const nettrace::EventType& type) const override {
    using enum nettrace::Kind;
    return is_one_of(type, allocation_tick, allocation_sampled);
  }
  void observe(const nettrace::Event& event) override;
  void finish() override;

 private:
  struct Site {
    int64_t bytes = 0;
    uint64_t samples = 0;
    StackId stack = 0;
    LineVote vote;
  };

  Workspace& work_;
  std::map<std::pair<NameId, NameId>, Site> sites_;  // by type and method
  SiteTracks tracks_{work_.tree, work_.names, work_.new_track()};
  bool ticked_tiny_ = false;
  bool ticked_big_ = false;
};

void AllocationCollector::observe(const nettrace::Event& event) {
  const analysis::Allocation allocation = analysis::decode_allocation(event);
  if (allocation.bytes == 0 || allocation.bytes > max_believable_bytes) return;
  // A tick comes every 100 KB, so in a loop that alternates between two sizes it can always fall on the same
  // one. The large object heap is not affected, because its ticks are counted separately.
  if (event.type->kind == nettrace::Kind::allocation_tick && allocation.on_small_object_heap)
    (allocation.object_size >= 8 * kibibyte ? ticked_big_ : ticked_tiny_) = true;
  const StackId stack = work_.stack_of(event);
  const NameId type = work_.names.intern_utf16(allocation.type);
  const int64_t bytes = scaled(static_cast<int64_t>(allocation.bytes), work_.weight.events);
  tracks_.add(event.time, static_cast<double>(bytes), stack,
              allocation.on_small_object_heap ? Callee::allocator : Callee::large_allocator, type);
  work_.result.history.sampled_allocation.add(event.time, static_cast<double>(allocation.bytes));
  Site& site = bounded_entry(sites_, {type, work_.tree[stack].site}, {Names::other, Names::other}, 10'000);
  if (site.vote.prefers(work_.tree[stack], static_cast<double>(bytes)) || !site.vote.has_picked())
    site.stack = stack;
  accumulate(site.bytes, bytes);
  AllocationSection& section = work_.result.allocations;
  accumulate(section.bytes, bytes);
  ++site.samples;
  ++section.samples;
  section.series.add_before(event.time, work_.weight.stands_for, static_cast<double>(bytes));
  section.is_scaled = section.is_scaled || work_.weight.is_estimate();
}

void AllocationCollector::finish() {
  AllocationSection& section = work_.result.allocations;
  section.observed =
      work_.coverage.collected({nettrace::Kind::allocation_tick, nettrace::Kind::allocation_sampled});
  work_.result.history.allocation_sites = tracks_.take();
  section.may_be_skewed = ticked_tiny_ && ticked_big_;
  std::vector<std::pair<std::pair<NameId, NameId>, Site>> largest(sites_.begin(), sites_.end());
  keep_largest(largest, [](const auto& entry) { return entry.second.bytes; });
  for (const auto& [key, site] : largest)
    section.sites.push_back({work_.names[key.first], work_.names[key.second], work_.tree.frames(site.stack),
                             site.bytes, site.samples});
}

}  // namespace

CollectorPtr make_allocation_collector(Workspace& work) {
  return std::make_unique<AllocationCollector>(work);
}

}  // namespace ep::report
