#pragma once

#include <algorithm>
#include <unordered_map>

#include "analysis/heap/graph.hpp"

namespace ep::heap {

// Finds an object by its address, in two bytes an object. It relies on the runtime's order: the objects that
// start in one page of memory come together, and by rising address.
class AddressIndex {
 public:
  explicit AddressIndex(size_t objects) { offsets_.reserve(objects + 1); }

  // The objects are nodes 1, 2 and so on. False if this one is out of order.
  bool add(uint64_t address) {
    if (last_ == nullptr || address / page_bytes != last_number_) {
      const auto node = static_cast<Node>(offsets_.size());
      const auto [entry, is_new] = pages_.try_emplace(address / page_bytes, Page{node, node});
      if (!is_new) return false;
      last_ = &entry->second;
      last_number_ = address / page_bytes;
    } else if (address % page_bytes <= offsets_.back()) {
      return false;
    }
    offsets_.push_back(static_cast<uint16_t>(address % page_bytes));
    ++last_->end;
    return true;
  }

  // `top` if no object starts there. That is so for string literals, which lie outside the GC's heap.
  Node find(uint64_t address) {
    if (last_ == nullptr || address / page_bytes != last_number_) {
      const auto entry = pages_.find(address / page_bytes);
      if (entry == pages_.end()) return top;
      last_ = &entry->second;
      last_number_ = address / page_bytes;
    }
    const uint16_t* const first = offsets_.data();
    const uint16_t* const found =
        std::lower_bound(first + last_->first, first + last_->end, address % page_bytes);
    return found != first + last_->end && *found == address % page_bytes ? static_cast<Node>(found - first)
                                                                         : top;
  }

 private:
  static constexpr uint64_t page_bytes = 4096;
  struct Page {
    Node first = 0;
    Node end = 0;
  };

  std::vector<uint16_t> offsets_{0};  // by node
  std::unordered_map<uint64_t, Page> pages_;
  Page* last_ = nullptr;
  uint64_t last_number_ = 0;
};

}  // namespace ep::heap
