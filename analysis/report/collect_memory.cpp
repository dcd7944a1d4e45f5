#include "analysis/profile/allocation_sample.hpp"
#include "analysis/report/collectors.hpp"

namespace ep::report {
namespace {

// Sizes beyond this are damage.
constexpr uint64_t max_believable_bytes = uint64_t{1} << 44;

std::string_view gc_reason(uint32_t reason) {
  switch (reason) {
    case 0:
      return "allocation";
    case 1:
    case 7:
    case 10:
      return "induced";
    case 2:
    case 9:
    case 11:
    case 13:
      return "low memory";
    case 4:
      return "large allocation";
    case 5:
    case 6:
      return "out of space";
    default:
      return "internal";
  }
}

}  // namespace

GcCollector::GcCollector(Workspace& work) : work_(work), gc_(work.report.gc) {
  gc_.pause_series = gc_.heap_series = work.new_series();
}

void GcCollector::on_start(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.u32();
  const uint32_t generation = std::min(in.u32(), 2U);
  const std::string_view reason = gc_reason(in.u32());
  const bool in_background = in.u32() == 1;
  ++gc_.collections;
  ++gc_.generations.at(generation);
  ++reasons_[work_.names.intern(reason)];
  if (!cause_.empty()) return;
  fmt::format_to(std::back_inserter(cause_), "{}gen {}, {}", in_background ? "background " : "", generation,
                 reason);
}

void GcCollector::on_heap_stats(const nettrace::Event& event) {
  Cursor in(event.payload);
  uint64_t bytes = 0;
  for (int generation = 0; generation < 4; ++generation) {
    bytes += in.u64();
    in.u64();
  }
  in.skip(30);
  bytes += in.u64();  // the pinned heap, from version 2
  if (bytes > max_believable_bytes) return;
  gc_.peak_heap = std::max(gc_.peak_heap, static_cast<int64_t>(bytes));
  gc_.heap_series.raise(event.time, static_cast<double>(bytes));
}

void GcCollector::on_suspension(const nettrace::Event& event) {
  if (const auto pause = pauses_.observe(event)) return add_pause(*pause, event.thread);
  if (event.type->kind == nettrace::Kind::suspend_begin) {
    const uint32_t reason = Cursor(event.payload).u32();
    Thread& thread = work_.threads[event.thread];
    const bool collects = reason == 1 || reason == 6;
    thread.collecting = collects ? &work_.reader.file() : nullptr;
    thread.suspending_since = collects ? std::nullopt : std::optional(event.time);
    // Only the collector's own threads prepare a background collection.
    if (reason == 6 && thread.entry == Names::none) thread.role = Role::gc;
    if (collects) collecting_thread_ = event.thread;
  } else if (event.type->kind == nettrace::Kind::restart_end) {
    if (const auto since = std::exchange(work_.threads[event.thread].suspending_since, std::nullopt))
      gc_.other_pauses.add({*since, event.time - *since, event.thread});
  }
}

void GcCollector::add_pause(const metrics::Pause& pause, uint64_t thread) {
  work_.threads[thread].collecting = nullptr;
  work_.threads[collecting_thread_].collecting = nullptr;
  if (cause_.empty()) cause_ = "background gen 2";
  const Moment whole{pause.start, pause.length, thread};
  const Nanos suspension = pause.suspension.value_or(0);
  if (pause.length - suspension >= gc_.collect.max()) gc_.slowest_cause = cause_;
  gc_.pause.add(whole);
  if (pause.suspension) gc_.suspend.add({pause.start, suspension, thread});
  gc_.collect.add({pause.start + suspension, pause.length - suspension, thread});
  gc_.pause_series.spread(whole);
  work_.threads.record(Use::gc, whole, cause_);
  cause_.clear();
}

void GcCollector::on_gap() {
  pauses_.reset();
  for (auto& [id, thread] : work_.threads.all()) thread.collecting = nullptr;
}

void GcCollector::finish() {
  gc_.observed = work_.time_covered(nettrace::Kind::gc_start);
  gc_.reasons = work_.tallies(reasons_);
}

AllocationCollector::AllocationCollector(Workspace& work) : work_(work) {
  work.report.allocations.series = work.new_series();
}

// A tick stands for all that was allocated since the last one, and names the object that crossed the line.
void AllocationCollector::on_tick(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(10);
  const uint64_t bytes = in.u64();
  in.pointer(event.type->pointer_size);
  add(event, in.utf16z(), bytes);
}

void AllocationCollector::on_sample(const nettrace::Event& event) {
  Cursor in(event.payload);
  in.skip(6);
  in.pointer(event.type->pointer_size);
  const Bytes type = in.utf16z();
  in.pointer(event.type->pointer_size);
  const auto size = static_cast<double>(std::min(in.u64(), max_believable_bytes));
  if (in.ok()) add(event, type, static_cast<uint64_t>(analysis::bytes_behind_sample(size)));
}

void AllocationCollector::add(const nettrace::Event& event, Bytes type, uint64_t bytes) {
  if (bytes == 0 || bytes > max_believable_bytes) return;
  const StackId stack = work_.stack_of(event);
  Site& site = bounded_entry(sites_, {work_.names.intern_utf16(type), work_.tree[stack].site},
                             {Names::other, Names::other}, 10'000);
  site.stack = stack;
  accumulate(site.bytes, static_cast<int64_t>(bytes));
  accumulate(work_.report.allocations.bytes, static_cast<int64_t>(bytes));
  work_.report.allocations.series.add(event.time, static_cast<double>(bytes));
}

void AllocationCollector::finish() {
  AllocationSection& section = work_.report.allocations;
  section.observed =
      work_.coverage.observed({nettrace::Kind::allocation_tick, nettrace::Kind::allocation_sampled});
  std::vector<std::pair<std::pair<NameId, NameId>, Site>> largest(sites_.begin(), sites_.end());
  keep_largest(largest, [](const auto& entry) { return entry.second.bytes; });
  for (const auto& [key, site] : largest)
    section.sites.push_back(
        {work_.names[key.first], work_.names[key.second], work_.tree.frames(site.stack), site.bytes});
}

}  // namespace ep::report
