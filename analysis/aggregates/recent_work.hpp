// The latest CPU samples, waits for locks and GC pauses, kept until the requests that they belong to end.
// The runtime does not tell which request a thread works for, so that is inferred from the moments at which
// the thread began a request, ended one, or ended a call.
#pragma once

#include <deque>
#include <map>

#include "analysis/aggregates/request_model.hpp"

namespace ep::report {

class RecentWork {
 public:
  struct Piece {
    RequestPart part = RequestPart::cpu;
    Interval interval;
    Nanos amount = 0;               // the time that it stands for
    bool in_request_start = false;  // its stack runs through the web server, as none does after an await
  };
  using Pieces = std::vector<Piece>;

  // Nothing is kept before the first of these, so a process without requests costs nothing.
  void add_end_of_request_or_call(uint64_t thread, Timestamp time);
  void add_sample(uint64_t thread, Timestamp time, Nanos weight, bool in_request_start);
  void add_lock_wait(const Interval& wait, uint64_t times, bool in_request_start);
  void add_pause(const Interval& pause);

  // These move one thread's pieces within `span` to `taken`. The first takes those before a request's first
  // await. The others take the unbroken run that follows the span's start, or that leads up to its end.
  void take_request_start(const Interval& span, Pieces& taken);
  void take_following(const Interval& span, Pieces& taken);
  void take_preceding(const Interval& span, Pieces& taken);
  // The parts of the pauses that lie within `span`.
  std::vector<Interval> pauses_in(const Interval& span) const;

 private:
  using Key = std::pair<uint64_t, Timestamp>;  // a thread, and a piece's end
  struct Entry {
    Piece piece;
    Nanos reach = -1;  // the longest gap that still joins it to a run; no run passes the default
  };

  void add(const Entry& entry);

  std::map<Key, Entry> entries_;
  std::deque<Key> order_;
  std::deque<Interval> pauses_;
};

}  // namespace ep::report
