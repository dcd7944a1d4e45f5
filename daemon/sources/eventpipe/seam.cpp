#include "daemon/sources/eventpipe/seam.hpp"

#include "nettrace/block_builder.hpp"
#include "nettrace/merger.hpp"

namespace ep::daemon {
namespace {

// The two copies of an event are microseconds apart, unless the thread loses its core between them.
constexpr Nanos longest_time_between_copies = 100 * millisecond;

uint64_t content_hash(const nettrace::Event& event) {
  return stable_hash(event.payload) ^ event.type->key;
}

// The runtime writes these events when a session stops. They are not the app's, so they do not mark a
// thread's position.
bool is_caused_by_stop(const nettrace::EventType& type) {
  return type.kind == nettrace::Kind::process_info || type.provider == nettrace::rundown_provider;
}

}  // namespace

void Seam::note_old(const nettrace::Block& block) {
  for (nettrace::RowReader rows(block); rows.next();) {
    const nettrace::Event& event = rows.row();
    if (is_caused_by_stop(*event.type)) continue;
    last_[event.thread] = {event.time, content_hash(event)};
    old_until_ = std::max(old_until_, event.time);
  }
}

void Seam::old_still_open(Timestamp time) {
  surely_old_until_ = time - longest_time_between_copies;
  std::erase_if(held_, [&](const nettrace::BlockPtr& block) { return block->last < surely_old_until_; });
}

void Seam::hold_new(const nettrace::BlockPtr& block) {
  if (block->last >= surely_old_until_) held_.push_back(block);
}

bool Seam::may_repeat(Timestamp time) const {
  return time <= old_until_ + longest_time_between_copies;
}

// Whether the old session also had this event of the new one. The new session's copy of a thread's last old
// event is stamped just before or just after it, depending on which session the runtime writes to first.
bool Seam::is_repeat(const nettrace::Event& event) {
  const auto found = last_.find(event.thread);
  if (found == last_.end() || found->second.is_passed) return false;
  Last& last = found->second;
  const bool is_equal = content_hash(event) == last.content;
  if (event.time <= last.time) {
    last.twin_before_by = is_equal ? last.time - event.time : never;
    return true;
  }
  last.is_passed = true;
  return is_equal && event.time - last.time < std::min(last.twin_before_by, longest_time_between_copies);
}

std::vector<nettrace::BlockPtr> Seam::release() {
  nettrace::Merger merger;
  for (const nettrace::BlockPtr& block : std::exchange(held_, {})) merger.push(block);
  std::vector<nettrace::BlockPtr> blocks;
  nettrace::BlockBuilder builder;
  const auto flush = [&] {
    if (!builder.empty()) blocks.push_back(std::make_shared<nettrace::Block>(builder.finish()));
  };
  while (const nettrace::Event* event = merger.next(never)) {
    if (!is_caused_by_stop(*event->type) && !is_repeat(*event)) builder.add(*event);
    if (builder.full()) flush();
  }
  flush();
  return blocks;
}

}  // namespace ep::daemon
