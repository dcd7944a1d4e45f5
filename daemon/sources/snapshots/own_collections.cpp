#include "daemon/sources/snapshots/own_collections.hpp"

#include <algorithm>

#include "analysis/events/heap_events.hpp"
#include "analysis/events/runtime_events.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_own_collections = 16;

}  // namespace

void OwnCollections::begin_snapshot(Timestamp time) {
  // Events of the previous snapshot may still be on their way.
  if (time - until_ > second || from_ == never) from_ = time;
  until_ = never;
}

void OwnCollections::observe(const nettrace::Block& block) {
  const auto is_of_gc = [&](const nettrace::TypeCount& count) {
    const nettrace::Kind kind = (*block.types)[count.type_id]->kind;
    return kind == nettrace::Kind::gc_start || kind == nettrace::Kind::gc_end;
  };
  if (block.last < from_ || block.first > until_ || std::ranges::none_of(block.type_counts, is_of_gc)) return;
  for (nettrace::RowReader rows(block); rows.next();) {
    const nettrace::Event& event = rows.row();
    if (event.type->kind == nettrace::Kind::gc_end && contains(analysis::decode_gc_number(event)))
      note_pause({event.time, event.time});
    if (event.time < from_ || event.time > until_ || !analysis::starts_forced_full_gc(event)) continue;
    // .NET 11 sends the start at once, and the end only after all the objects.
    note_pause({event.time, never});
    if (const uint32_t number = analysis::decode_gc_number(event); !contains(number))
      numbers_.push_back(number);
    if (numbers_.size() > max_own_collections) numbers_.pop_front();
  }
}

bool OwnCollections::contains(uint32_t number) const {
  return std::ranges::count(numbers_, number) > 0;
}

bool OwnCollectionFilter::is_of_own_collection(const nettrace::Event& event, const OwnCollections& own) {
  using enum nettrace::Kind;
  switch (event.type->kind) {
    case gc_start:
    case gc_end:
      return own.contains(analysis::decode_gc_number(event));
    case suspend_begin: {
      const bool is_own = analysis::decode_suspend_begin(event).for_gc &&
                          own.contains(analysis::decode_coming_gc_number(event));
      if (is_own || suspending_thread_ == event.thread)
        suspending_thread_ = is_own ? std::optional(event.thread) : std::nullopt;
      return is_own;
    }
    case gc_triggered:
    case suspend_end:
    case restart_begin:
      return suspending_thread_ == event.thread;
    case restart_end:
      if (suspending_thread_ != event.thread) return false;
      suspending_thread_.reset();
      return true;
    default:
      return false;
  }
}

}  // namespace ep::daemon
