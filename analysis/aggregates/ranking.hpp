#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "base/time.hpp"

namespace ep::report {

constexpr size_t max_rows = 100;

// Sorts by size, largest first, and keeps the first `count`.
template <typename T, typename Size>
void keep_largest(std::vector<T>& items, Size size, size_t count = max_rows) {
  std::stable_sort(items.begin(), items.end(),
                   [&](const T& a, const T& b) { return std::invoke(size, a) > std::invoke(size, b); });
  if (items.size() > count) items.resize(count);
  items.shrink_to_fit();
}

// The longest of a stream of items that have a `moment`.
template <typename T>
class Longest {
 public:
  explicit Longest(size_t count) : count_(count) {}

  // Whether an item of this length would be kept. Call add() only if so; most items then need not be built.
  bool takes(Nanos length) const { return heap_.size() < count_ || length > heap_.front().interval.length; }

  void add(T item) {
    if (heap_.size() == count_) {
      std::pop_heap(heap_.begin(), heap_.end(), is_longer);
      heap_.pop_back();
    }
    heap_.push_back(std::move(item));
    std::push_heap(heap_.begin(), heap_.end(), is_longer);
  }

  std::vector<T> take_sorted() {
    std::sort_heap(heap_.begin(), heap_.end(), is_longer);
    return std::move(heap_);
  }

 private:
  static bool is_longer(const T& a, const T& b) { return a.interval.length > b.interval.length; }

  size_t count_;
  std::vector<T> heap_;
};

}  // namespace ep::report
