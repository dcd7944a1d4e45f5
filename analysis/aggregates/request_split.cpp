#include "analysis/aggregates/request_split.hpp"

#include <algorithm>

namespace ep::report {
namespace {

// The same times, in order and without overlaps.
std::vector<Interval> without_overlaps(std::vector<Interval> intervals, Timestamp from) {
  std::ranges::sort(intervals, {}, &Interval::start);
  for (Interval& interval : intervals) {
    const Timestamp end = std::max(interval.end(), from);
    interval.start = std::max(interval.start, from);
    interval.length = end - interval.start;
    from = end;
  }
  return intervals;
}

double share_outside(const std::vector<Interval>& disjoint, const Interval& interval) {
  Nanos left = interval.length;
  auto other = std::ranges::upper_bound(disjoint, interval.start, {}, &Interval::end);
  for (; other != disjoint.end() && other->start < interval.end(); ++other)
    left -= std::min(other->end(), interval.end()) - std::max(other->start, interval.start);
  return ratio(left, interval.length);
}

}  // namespace

Nanos time_covered_by(std::vector<Interval> intervals, Timestamp from) {
  Nanos total = 0;
  for (const Interval& interval : without_overlaps(std::move(intervals), from)) total += interval.length;
  return total;
}

void RequestSplitter::observe_counter(const nettrace::Event& event) {
  if (auto reading = queue_counter_.read(event)) queued_ = std::move(*reading);
  if (auto reading = completion_counter_.read(event)) completed_ = std::move(*reading);
}

// By Little's law, an item waits for the queue's length divided by the rate at which items are done.
Nanos RequestSplitter::pool_delay_at(Timestamp time) const {
  const Nanos interval = std::clamp<Nanos>(completed_.interval.value_or(0), 0, hour);
  if (!(queued_.value >= 2) || time - queued_.time > 2 * interval) return 0;
  const double intervals = std::min(1e3, queued_.value / std::max(1.0, completed_.value));
  return static_cast<Nanos>(intervals * static_cast<double>(interval));
}

RequestSplitter::Parts RequestSplitter::split(const analysis::Request& request, const Interval& served,
                                              std::vector<Interval> calls) {
  RecentWork::Pieces pieces;
  if (request.start_thread != 0)
    work_.take_request_start({served.start, request.start_thread_for, request.start_thread}, pieces);
  work_.take_preceding(served, pieces);
  for (const Interval& call : calls)
    work_.take_following({call.end(), served.end() - call.end(), call.thread}, pieces);

  Parts parts{};
  const Nanos in_calls = time_covered_by(calls, served.start);
  std::vector<Interval> known = std::move(calls);
  for (const Interval& pause : work_.pauses_in(served)) known.push_back(pause);
  parts[index_of(RequestPart::gc)] = time_covered_by(known, served.start) - in_calls;
  known = without_overlaps(std::move(known), served.start);
  for (const RecentWork::Piece& piece : pieces) {
    const auto amount = static_cast<double>(std::clamp<Nanos>(piece.amount, 0, 1000 * hour));
    accumulate(parts.at(index_of(piece.part)),
               static_cast<Nanos>(share_outside(known, piece.interval) * amount));
  }

  // A request that has kept its thread was never in the pool's queue.
  if (request.start_thread == served.thread && request.start_thread_for == served.length) return parts;
  Nanos explained = in_calls;
  for (const Nanos part : parts) accumulate(explained, part);
  parts[index_of(RequestPart::pool)] =
      std::min(pool_delay_at(served.end()), std::max<Nanos>(served.length - explained, 0));
  return parts;
}

}  // namespace ep::report
