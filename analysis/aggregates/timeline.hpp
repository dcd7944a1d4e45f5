#pragma once

#include "analysis/aggregates/model.hpp"
#include "analysis/aggregates/ranking.hpp"

namespace ep::report {

// Keeps the longest spans of each category.
class TimelineBuilder {
 public:
  void add(TimeCategory category, const Interval& interval, std::string_view label) {
    ++all_spans_;
    Longest<Span>& longest = spans_[index_of(category)];
    if (longest.takes(interval.length)) longest.add({interval, category, std::string(label)});
  }

  Timeline take() {
    std::vector<std::vector<Span>> sorted;
    sorted.reserve(spans_.size());
    for (Longest<Span>& longest : spans_) sorted.push_back(longest.take_sorted());
    Timeline timeline{.all_spans = all_spans_};
    for (size_t rank = 0; rank < max_spans_of_a_category; ++rank) {
      for (std::vector<Span>& spans : sorted) {
        if (rank < spans.size()) timeline.spans.push_back(std::move(spans[rank]));
      }
    }
    return timeline;
  }

 private:
  static constexpr size_t max_spans_of_a_category = 3000;

  std::vector<Longest<Span>> spans_{category_count, Longest<Span>(max_spans_of_a_category)};
  uint64_t all_spans_ = 0;
};

}  // namespace ep::report
