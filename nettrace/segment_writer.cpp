#include "nettrace/segment_writer.hpp"

#include <algorithm>
#include <utility>

#include "base/wall_clock.hpp"
#include "nettrace/clock_step.hpp"

namespace ep::nettrace {
namespace {

// A connection may last for months, so what is remembered of it has limits.
constexpr size_t max_segment_methods = 100'000;
constexpr size_t max_unnamed_addresses = 20'000;
constexpr size_t max_segment_threads = 10'000;

}  // namespace

SegmentWriter::SegmentWriter(OriginPtr origin, std::string dump_reason, Nanos sampling_interval)
    : origin_(std::move(origin)),
      dump_reason_(std::move(dump_reason)),
      sampling_interval_(sampling_interval) {}

void SegmentWriter::add_own(const EncodedEvent& event, Timestamp time, Buffer& out, uint64_t thread) {
  own_.add(event.at(std::max(time, stream_.latest()), thread));
  if (own_.full()) flush_own(out);
}

void SegmentWriter::flush_own(Buffer& out) {
  if (!own_.empty()) stream_.write_block(own_.finish(), out);
}

void SegmentWriter::begin(const Batch& batch, Buffer& out) {
  const Timestamp time = batch.start();
  utc_offset_ = batch.utc_offset;
  stream_.write_header({.utc = time + batch.utc_offset,
                        .time = time,
                        .pointer_size = origin_->pointer_size,
                        .pid = origin_->process.pid,
                        .processors = origin_->processors,
                        .sampling_interval = sampling_interval_},
                       out);
  add_own(encode(origin_->process), time, out);
  for (const auto& [name, value] : origin_->process.labels) add_own(encode(Label{name, value}), time, out);
  if (!dump_reason_.empty()) add_own(encode(Dump{dump_reason_}), time, out);
}

void SegmentWriter::add_gap(const Gap& gap, Timestamp time, Buffer& out) {
  flush_own(out);
  stream_.skip_numbers(gap.events);
  add_own(encode(gap), time, out);
}

void SegmentWriter::add(const Batch& batch, std::span<const Gap> earlier_gaps, Buffer& out) {
  const Block& block = batch.block;
  if (length() == 0) begin(batch, out);
  if (is_clock_step(utc_offset_, batch.utc_offset)) {
    utc_offset_ = batch.utc_offset;
    const Timestamp time = std::max(batch.start(), stream_.latest());
    add_own(encode(ClockStep{time, utc_offset_}), time, out);
  }
  extend_to(block.last);
  for (const Gap& gap : earlier_gaps) add_gap(gap, batch.start(), out);
  for (const Gap& gap : batch.gaps) add_gap(gap, batch.start(), out);

  if (thread_names_.size() > max_segment_threads) thread_names_.clear();
  for (const ThreadName& thread : batch.threads) {
    if (std::exchange(thread_names_[thread.thread], thread.name) == thread.name) continue;
    add_own(encode(thread), batch.start(), out, thread.thread);
  }

  if (origin_->names && block.stacks) {
    if (methods_.size() > max_segment_methods) write_all_names(out);
    std::vector<uint64_t> addresses = block.stacks->frames.front();
    std::ranges::sort(addresses);
    addresses.erase(std::unique(addresses.begin(), addresses.end()), addresses.end());
    for (const uint64_t address : addresses) {
      const bool named = add_name(address, block.first, block.last, out);
      if (!named && unnamed_.size() < max_unnamed_addresses) unnamed_.emplace(address, block.last);
    }
  }
  flush_own(out);
  stream_.write_block(block, out);
}

bool SegmentWriter::add_name(uint64_t address, Timestamp first, Timestamp last, Buffer& out) {
  const MethodMap::Found found = origin_->names->find(address, first, last);
  if (found.method) add_method(found.method, first, out);
  if (found.mapping && mappings_.insert(found.mapping->start).second)
    add_own(encode(*found.mapping), first, out);
  return found.method || found.mapping;
}

void SegmentWriter::add_method(const MethodPtr& method, Timestamp time, Buffer& out) {
  auto entry = methods_.upper_bound(method->start);
  if (entry != methods_.begin() && std::prev(entry)->second->end() > method->start) --entry;
  if (entry != methods_.end() && entry->second->same_code(*method)) {
    if (!entry->second->offsets.empty() || method->offsets.empty()) return;
    entry = methods_.erase(entry);  // it is written again, now with its offsets
  }
  // The methods that this one replaces are written again first, because TraceEvent names the stacks so far
  // only from a rundown that follows them.
  while (entry != methods_.end() && entry->first < method->end()) {
    add_own(encode(*entry->second), stream_.latest(), out);
    entry = methods_.erase(entry);
  }
  if (!modules_.contains(method->module_id) &&
      add_module(origin_->names->module(method->module_id), time, out)) {
    // A report tells the app's code from that of packages by comparing it with the entry assembly.
    add_module(origin_->names->module_named(origin_->process.name), time, out);
  }
  methods_.emplace(method->start, method);
  // Only the app's own code is given lines.
  const auto module = modules_.find(method->module_id);
  if (!method->offsets.empty() && (module == modules_.end() || !module->second->is_in_shared_framework()))
    add_own(encode_offsets(method->id, method->offsets), time, out);
  add_own(encode(*method), time, out);
}

bool SegmentWriter::add_module(const ModulePtr& module, Timestamp time, Buffer& out) {
  if (!module || !modules_.emplace(module->id, module).second) return false;
  add_own(encode(*module), time, out);
  return true;
}

void SegmentWriter::add_late_names(Buffer& out) {
  if (unnamed_.empty()) return;
  const uint64_t version = origin_->names->version();
  if (std::exchange(names_version_, version) == version) return;
  std::erase_if(unnamed_, [&](const auto& use) { return add_name(use.first, use.second, use.second, out); });
  flush_own(out);
}

void SegmentWriter::write_all_names(Buffer& out) {
  for (const auto& [start, method] : methods_) {
    add_own(encode(*method), stream_.latest(), out);
    if (ModulePtr module = origin_->names->module(method->module_id))
      modules_[module->id] = std::move(module);
  }
  for (const auto& [id, module] : modules_) add_own(encode(*module), stream_.latest(), out);
  methods_.clear();
  modules_.clear();
}

void SegmentWriter::finish(Ending ending, Buffer& out) {
  names_version_ = 0;
  add_late_names(out);
  write_all_names(out);
  add_own(encode(End{std::string(ending_name(ending)), is_cut_short(ending)}), recorded_until_, out);
  flush_own(out);
  stream_.write_end(out);
}

}  // namespace ep::nettrace
