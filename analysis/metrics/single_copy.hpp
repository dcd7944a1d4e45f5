#pragma once

#include <map>
#include <vector>

#include "base/time.hpp"

namespace ep::metrics {

// Identifies a recording. The same value may be used again once that recording has ended.
using Source = const void*;

// Lets each item through once, when several recordings of a process carry the same ones.
//
// Each session stamps its copy of an event with a time of its own, so copies cannot be matched. Instead one
// recording leads, and only its items count. Another takes over when the leader ends or has nothing for a
// second, and its items since the leader's last one then count. A change of leader can miss items within
// `skew` of that one, but never counts an item twice.
template <typename Item>  // with a member `time`
class SingleCopy {
 public:
  template <typename Accept>
  void offer(Source source, const Item& item, const Accept& accept) {
    if (source == leader_) return pass(item, accept);
    std::vector<Item>& held = followers_[source];
    if (!is_new(item)) return;
    std::erase_if(held, [&](const Item& old) { return !is_new(old); });
    const bool takes_over = leader_ == nullptr || item.time - silence > last_;
    if (takes_over || held.size() < max_held) held.push_back(item);
    if (takes_over) promote(source, accept);
  }

  template <typename Accept>
  void end(Source source, const Accept& accept) {
    followers_.erase(source);
    if (source != leader_) return;
    leader_ = nullptr;
    for (const auto& [follower, held] : followers_) {
      if (!held.empty() && is_new(held.back())) return promote(follower, accept);
    }
  }

  bool has_source() const { return leader_ != nullptr || !followers_.empty(); }

 private:
  static constexpr Nanos skew = 50 * millisecond;  // between the copies of an event, on a busy machine
  static constexpr Nanos silence = second;
  static constexpr size_t max_held = 64;

  bool is_new(const Item& item) const { return item.time - skew > last_; }

  template <typename Accept>
  void pass(const Item& item, const Accept& accept) {
    last_ = item.time;
    accept(item);
  }

  template <typename Accept>
  void promote(Source source, const Accept& accept) {
    std::vector<Item> held = std::move(followers_.extract(source).mapped());
    std::erase_if(held, [&](const Item& old) { return !is_new(old); });
    if (leader_ != nullptr) followers_.try_emplace(leader_);
    leader_ = source;
    for (const Item& item : held) pass(item, accept);
  }

  Source leader_ = nullptr;
  Timestamp last_ = -never;
  std::map<Source, std::vector<Item>> followers_;
};

}  // namespace ep::metrics
