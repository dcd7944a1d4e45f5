#include "daemon/recording/pipeline.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/events/heap_events.hpp"
#include "analysis/events/system_events.hpp"
#include "analysis/snapshots/thread_stack.hpp"
#include "base/wall_clock.hpp"
#include "config/presets.hpp"
#include "daemon/sources/source.hpp"

namespace ep::daemon {
namespace {

// Above this size, events are sent on without waiting for other threads and sources, so they may be out of
// order.
constexpr size_t max_held_bytes = 8 * mebibyte;
constexpr size_t max_named_threads_per_batch = 512;
constexpr int rows_searched_for_threads = 128;

}  // namespace

uint64_t Pipeline::Totals::all_lost() const {
  return std::accumulate(lost.begin(), lost.end(), uint64_t{0});
}

Pipeline::Pipeline(AttachmentPtr attachment, const config::Policy& policy, Emit emit)
    : attachment_(std::move(attachment)),
      process_(attachment_->process),
      stacks_(policy.stacks),
      emit_(std::move(emit)),
      translation_(policy) {
  if (policy.snapshot != config::Snapshot::heap) own_collections_.emplace();
  // A policy that only names providers gets only their events.
  if (!policy.presets.empty()) pauses_marked_until_ = monotonic_now();
  if (!policy.redact.empty()) redactor_.emplace(policy.redact);
  if (config::has_preset(policy, config::Preset::activities) && policy.cpu) activities_.emplace();
}

uint32_t Pipeline::add_input(Selection selection, std::shared_ptr<WindowGate> gate) {
  if (gate) gates_[static_cast<uint32_t>(inputs_.size())] = std::move(gate);
  inputs_.push_back(std::move(selection));
  return static_cast<uint32_t>(inputs_.size() - 1);
}

void Pipeline::push(uint32_t input, const nettrace::BlockPtr& block) {
  ask_for_thread_names(*block);
  merger_.push(block, input);
  while (merger_.held_bytes() > max_held_bytes) {
    if (const nettrace::Event* event = merger_.next(never)) take(*event, never);
  }
}

// Names are read in the background while the block is held. A thread that this misses is named a batch later.
void Pipeline::ask_for_thread_names(const nettrace::Block& block) {
  uint64_t last = 0;
  const auto ask = [&](uint64_t thread) {
    if (std::exchange(last, thread) != thread) process_->threads.name(process_->host_pid(), thread);
  };
  nettrace::RowReader rows(block);
  for (int row = 0; row < rows_searched_for_threads && rows.next(); ++row) ask(rows.row().thread);
  for (const nettrace::RowReader& run : block.runs) ask(run.row().thread);
}

void Pipeline::add_gap(const nettrace::Gap& gap) {
  totals_.lost[static_cast<size_t>(gap.reason)] += gap.events;
  totals_.missed[static_cast<size_t>(gap.reason)] += gap.length;
  const auto same = std::ranges::find(gaps_, gap.reason, &nettrace::Gap::reason);
  if (same == gaps_.end()) return gaps_.push_back(gap);
  same->events += gap.events;
  same->length += gap.length;
}

void Pipeline::add_outage(const nettrace::Gap& gap, Timestamp until) {
  totals_.missed[static_cast<size_t>(gap.reason)] += gap.length;
  outages_.emplace_back(until, gap);
}

void Pipeline::send_outages(Timestamp until) {
  while (!outages_.empty() && next_outage() <= until) {
    const auto [time, gap] = outages_.front();
    outages_.erase(outages_.begin());
    close_windows(time);
    if (!builder_.empty()) flush();
    gaps_.push_back(gap);
    flush_at(time);
  }
}

void Pipeline::release(Timestamp until) {
  while (const nettrace::Event* event = merger_.next(until)) take(*event, until);
  send_outages(until);
  close_windows(until);
  // A gap is not sent alone while events are held, so that it appears in the trace near the time of the loss.
  if (!builder_.empty() || (merger_.empty() && !gaps_.empty())) flush();
}

Timestamp Pipeline::next_closing() const {
  Timestamp next = never;
  for (const auto& [input, gate] : gates_) next = std::min(next, gate->next_closing());
  return next;
}

void Pipeline::close_windows(Timestamp until) {
  for (Timestamp time = next_closing(); time != never && time <= until; time = next_closing()) {
    if (builder_.empty() && names_) cut_at_ = names_->next_reuse_after(time);
    for (const auto& [input, gate] : gates_) {
      if (gate->next_closing() == time) gate->write_closing(builder_);
    }
  }
}

void Pipeline::mark_own_pause(Timestamp before) {
  const analysis::OwnPause& pause = attachment_->own_collections.latest_pause();
  if (pause.within <= pauses_marked_until_ || pause.within >= before) return;
  pauses_marked_until_ = pause.within;
  builder_.add(analysis::encode(pause, before).at(before));
}

bool Pipeline::rewrite_payload(nettrace::Event& event) {
  if (redactor_) {
    const std::optional<Bytes> payload = redactor_->redact(event);
    if (!payload) return false;
    event.payload = *payload;
  }
  if (!activities_) return true;
  activities_->observe(event);
  if (event.type->kind == nettrace::Kind::sample && event.type->version != 0) {
    nettrace::Sample sample = nettrace::decode_sample(event);
    auto current = activities_->current(event.thread);
    sample.activity = std::move(current.innermost);
    sample.root_activity = std::move(current.root);
    sample_ = nettrace::encode(sample);
    event.payload = sample_.payload;
  }
  return true;
}

void Pipeline::take(const nettrace::Event& event, Timestamp until) {
  Selection& selection = inputs_[merger_.origin()];
  const Selection::Verdict verdict = selection.verdict(*event.type);
  if (verdict == Selection::Verdict::drop) return;
  if (own_collections_ && own_collections_->hides(event, attachment_->own_collections)) return;
  if (verdict == Selection::Verdict::look_closer && !selection.keeps(event, attachment_->sampler_windows))
    return;

  send_outages(event.time);
  close_windows(event.time);
  // A batch ends where an address is reused, because a file can give an address only one method's name in a
  // batch.
  if (event.time >= cut_at_ && !builder_.empty()) flush();
  if (builder_.empty() && names_) cut_at_ = names_->next_reuse_after(event.time);

  // We read the resources also while the app stands still, so they do not show that a pause is over.
  if (!analysis::is_resources(*event.type)) mark_own_pause(event.time);
  nettrace::Event kept = event;
  if (!stacks_ && event.type->kind != nettrace::Kind::sample) kept.stack = {};
  const bool translates = translation_.looks_at(*event.type);
  const bool rewrites = redactor_ || activities_ || translates;
  if (translates && !translation_.before_redaction(kept)) return;
  if (rewrites && !rewrite_payload(kept)) return add_gap({nettrace::GapReason::undecodable, 1, 0});
  if (translates) translation_.after_redaction(kept);
  const auto gate = gates_.find(merger_.origin());
  if (gate != gates_.end() && !gate->second->admit(kept, builder_)) return;
  if (!builder_.add(kept)) return add_gap({nettrace::GapReason::undecodable, 1, 0});
  // A snapshot holds its threads' names itself. A report would count each thread that is named here as idle.
  if (std::exchange(last_thread_, event.thread) != event.thread && !analysis::is_thread_stack(*event.type) &&
      threads_.size() < max_named_threads_per_batch) {
    threads_.insert(event.thread);
  }
  if (verdict == Selection::Verdict::keep && !rewrites) {
    builder_.add_repeats(merger_.take_repeats(
        std::min({until, cut_at_ - 1, next_closing() - 1, next_outage() - 1}), builder_.room()));
  }
  if (builder_.full()) flush();
}

void Pipeline::flush() {
  flush_at(monotonic_now() - 2 * arrival_delay);
}

void Pipeline::flush_at(Timestamp time) {
  auto batch = std::make_shared<nettrace::Batch>();
  nettrace::Block& block = batch->block;
  block = builder_.finish();
  if (block.events == 0) block.first = block.last = std::max(latest_, time);
  if (block.rows.capacity() > block.rows.size() + block.rows.size() / 4) block.rows.shrink_to_fit();
  latest_ = std::max(latest_, block.last);
  batch->gaps = std::exchange(gaps_, {});
  batch->utc_offset = utc_offset_now();
  for (const uint64_t thread : threads_) {
    const std::string& name = process_->threads.name(process_->host_pid(), thread);
    if (!name.empty()) batch->threads.push_back({thread, name});
  }
  std::erase_if(threads_, [&](uint64_t thread) { return !process_->threads.is_reading_name(thread); });
  last_thread_ = 0;
  for (const auto& [input, gate] : gates_) gate->begin_batch();
  totals_.events += block.events;
  totals_.bytes += block.rows.size();
  emit_(batch);
}

}  // namespace ep::daemon
