#include "nettrace/merger.hpp"

#include <algorithm>

namespace ep::nettrace {

void Merger::push(const BlockPtr& block, uint32_t origin) {
  if (front_given_) advance();
  for (const RowReader& rows : block->runs) add_run(rows, block, origin);
  if (RowReader rows(*block); block->runs.empty() && rows.next()) add_run(rows, block, origin);
}

void Merger::add_run(const RowReader& rows, const BlockPtr& block, uint32_t origin) {
  // Each block may keep a table of types of its own alive, which can be far larger than its rows.
  const size_t table_bytes = block->types ? block->types->size() * sizeof(TypePtr) : 0;
  const size_t table_share = table_bytes / std::max<size_t>(block->runs.size(), 1);
  const size_t bytes = sizeof(Run) + table_share + rows.row().payload.size() + rows.remaining_bytes();
  held_bytes_ += bytes;
  heap_.push_back({rows.row().time, ++arrivals_, std::make_unique<Run>(Run{rows, block, origin, bytes})});
  std::ranges::push_heap(heap_, &Entry::after);
}

const Event* Merger::next(Timestamp until) {
  if (front_given_) advance();
  if (heap_.empty() || heap_.front().time > until) return nullptr;
  front_given_ = true;
  return &heap_.front().run->rows.row();
}

Repeats Merger::take_repeats(Timestamp until, size_t max_bytes) {
  for (size_t child = 1; child <= 2 && child < heap_.size(); ++child)
    until = std::min(until, heap_[child].time - 1);
  return heap_.front().run->rows.skip_repeats(until, max_bytes);
}

void Merger::advance() {
  front_given_ = false;
  Entry& front = heap_.front();
  if (front.run->rows.next()) {
    front.time = front.run->rows.row().time;
  } else {
    held_bytes_ -= front.run->bytes;
    std::swap(front, heap_.back());
    heap_.pop_back();
  }
  sift_down();
}

// The front usually stays in front, which this finds in two comparisons; pop_heap and push_heap would not.
void Merger::sift_down() {
  for (size_t at = 0, child = 1; child < heap_.size(); at = child, child = 2 * at + 1) {
    if (child + 1 < heap_.size() && heap_[child].after(heap_[child + 1])) ++child;
    if (!heap_[at].after(heap_[child])) return;
    std::swap(heap_[at], heap_[child]);
  }
}

}  // namespace ep::nettrace
