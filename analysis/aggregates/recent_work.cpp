#include "analysis/aggregates/recent_work.hpp"

#include <algorithm>

namespace ep::report {
namespace {

constexpr size_t max_recent_work = 50'000;
constexpr Nanos least_reach = 20 * millisecond;
constexpr Nanos longest_sample_period = 30 * millisecond;

}  // namespace

void RecentWork::add(const Entry& entry) {
  if (order_.size() >= max_recent_work) {
    entries_.erase(order_.front());
    order_.pop_front();
  }
  order_.emplace_back(entry.piece.interval.thread, entry.piece.interval.end());
  entries_.emplace(order_.back(), entry);
}

void RecentWork::add_end_of_request_or_call(uint64_t thread, Timestamp time) {
  add({.piece = {.interval = {time, 0, thread}}});
}

void RecentWork::add_sample(uint64_t thread, Timestamp time, Nanos weight, bool in_request_start) {
  if (order_.empty()) return;
  const Nanos reach = least_reach + 2 * std::clamp<Nanos>(weight, 0, longest_sample_period);
  add({{RequestPart::cpu, {time - 1, 1, thread}, weight, in_request_start}, reach});
}

// After the wait the thread holds the lock, probably for no longer than it has waited.
void RecentWork::add_lock_wait(const Interval& wait, uint64_t times, bool in_request_start) {
  if (order_.empty()) return;
  const Nanos reach = least_reach + std::min(wait.length, minute);
  add({{RequestPart::locks, wait, scaled(wait.length, times), in_request_start}, reach});
}

void RecentWork::add_pause(const Interval& pause) {
  if (pauses_.size() >= max_recent_work) pauses_.pop_front();
  pauses_.push_back(pause);
}

void RecentWork::take_request_start(const Interval& span, Pieces& taken) {
  auto entry = entries_.upper_bound({span.thread, span.start});
  while (entry != entries_.end() && entry->first < Key{span.thread, span.end()}) {
    if (entry->second.piece.in_request_start) {
      taken.push_back(entry->second.piece);
      entry = entries_.erase(entry);
    } else {
      ++entry;
    }
  }
}

void RecentWork::take_following(const Interval& span, Pieces& taken) {
  Timestamp reached = span.start;
  auto entry = entries_.upper_bound({span.thread, span.start});
  for (; entry != entries_.end() && entry->first < Key{span.thread, span.end()};
       entry = entries_.erase(entry)) {
    const auto& [piece, reach] = entry->second;
    if (piece.in_request_start || piece.interval.start - reached > reach) return;
    taken.push_back(piece);
    reached = piece.interval.end();
  }
}

void RecentWork::take_preceding(const Interval& span, Pieces& taken) {
  Timestamp reached = span.end();
  const auto after = entries_.lower_bound({span.thread, span.end()});
  while (after != entries_.begin() && std::prev(after)->first > Key{span.thread, span.start}) {
    const auto& [piece, reach] = std::prev(after)->second;
    if (piece.in_request_start || piece.interval.start < span.start || reached - piece.interval.end() > reach)
      return;
    taken.push_back(piece);
    reached = piece.interval.start;
    entries_.erase(std::prev(after));
  }
}

std::vector<Interval> RecentWork::pauses_in(const Interval& span) const {
  std::vector<Interval> within;
  for (auto pause = pauses_.rbegin(); pause != pauses_.rend() && pause->end() > span.start; ++pause) {
    const Timestamp start = std::max(pause->start, span.start);
    if (start < span.end()) within.push_back({start, std::min(pause->end(), span.end()) - start});
  }
  return within;
}

}  // namespace ep::report
