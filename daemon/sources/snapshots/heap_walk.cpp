#include "daemon/sources/snapshots/heap_walk.hpp"

#include "base/units.hpp"

namespace ep::daemon {
namespace {

// With the server GC the start can arrive after the first objects, but before the runtime's next sequence
// point, which it writes every 10 MB.
constexpr size_t max_held_before_start = 12 * mebibyte;

}  // namespace

void HeapWalk::add(const nettrace::BlockPtr& block) {
  for (nettrace::RowReader rows(*block); !may_have_begun_ && rows.next();)
    may_have_begun_ = analysis::starts_forced_full_gc(rows.row());
  held_.push(block);
  if (may_have_begun_ || held_.held_bytes() > max_held_before_start) take_held_events();
}

void HeapWalk::take_held_events() {
  while (const nettrace::Event* event = held_.next(never)) take(*event);
}

void HeapWalk::take(const nettrace::Event& event) {
  using enum nettrace::Kind;
  const auto copy = [&event] {
    return Kept{{event.type->shared_from_this(), {event.payload.begin(), event.payload.end()}},
                event.time,
                event.thread};
  };
  const analysis::HeapEvent part = analysis::heap_event_of(*event.type);
  // The app may have forced a collection of its own just before ours.
  const bool was_the_apps = end_ && !has_nodes_;
  if ((!number_ || was_the_apps) && analysis::starts_forced_full_gc(event)) {
    if (!number_) send(analysis::encode(plan_).at(event.time));
    number_ = analysis::decode_gc_number(event);
    end_.reset();
    heap_stats_.reset();
    send(event);
  } else if (event.type->kind == gc_end && number_ == analysis::decode_gc_number(event)) {
    end_ = copy();
  } else if (event.type->kind == gc_heap_stats && end_ && !heap_stats_) {
    heap_stats_ = copy();
  } else if (part != analysis::HeapEvent::none && number_ && (!end_ || event.time <= end_->time)) {
    has_nodes_ = has_nodes_ || part == analysis::HeapEvent::nodes;
    send(event);
  }
}

void HeapWalk::send(const nettrace::Event& event) {
  builder_.add(event);
  if (builder_.full()) emit_(std::make_shared<nettrace::Block>(builder_.finish()));
}

void HeapWalk::finish(bool is_without_loss) {
  take_held_events();
  if (end_ && is_without_loss) send(end_->event.at(end_->time, end_->thread));
  if (heap_stats_ && is_without_loss) send(heap_stats_->event.at(heap_stats_->time, heap_stats_->thread));
  if (!builder_.empty()) emit_(std::make_shared<nettrace::Block>(builder_.finish()));
}

}  // namespace ep::daemon
