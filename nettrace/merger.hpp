#pragma once

#include "nettrace/block.hpp"

namespace ep::nettrace {

// Gives the events of blocks in time order. It holds the blocks as they are, so waiting costs no more memory
// than the encoded rows. Events of equal time keep their order of arrival.
class Merger {
 public:
  // `origin` is the caller's own tag for where the block came from.
  void push(const BlockPtr& block, uint32_t origin = 0);

  // The oldest event held, if it is no later than `until`.
  const Event* next(Timestamp until);
  uint32_t origin() const { return heap_.front().run->origin; }
  // Takes the Repeats that follow the event just given, as long as they are next in time order. next() then
  // skips them.
  Repeats take_repeats(Timestamp until, size_t max_bytes);

  // Exact after next() has given null.
  bool empty() const { return heap_.empty(); }
  size_t held_bytes() const { return held_bytes_; }

 private:
  struct Run {
    RowReader rows;
    BlockPtr block;
    uint32_t origin;
    size_t bytes;
  };
  struct Entry {
    Timestamp time;
    uint64_t arrival;
    std::unique_ptr<Run> run;
    bool after(const Entry& other) const {
      return time != other.time ? time > other.time : arrival > other.arrival;
    }
  };

  void add_run(const RowReader& rows, const BlockPtr& block, uint32_t origin);
  void advance();
  void sift_down();

  std::vector<Entry> heap_;  // the earliest first
  bool front_given_ = false;
  uint64_t arrivals_ = 0;
  size_t held_bytes_ = 0;
};

}  // namespace ep::nettrace
