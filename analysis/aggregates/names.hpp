#pragma once

#include <deque>
#include <unordered_map>

#include "base/bytes.hpp"

namespace ep::report {

using NameId = uint32_t;

// Gives each distinct text of a trace a number, so that events can be counted by number. Long texts are
// shortened.
class Names {
 public:
  static constexpr NameId none = 0;   // the empty text
  static constexpr NameId other = 1;  // stands for every text that did not fit within a limit
  static constexpr size_t max_bytes = 300;

  Names();

  // The text shortened to max_bytes, as intern() stores it.
  static std::string bounded(std::string_view text);

  NameId intern(std::string_view text);
  NameId intern_utf16(Bytes text);
  const std::string& operator[](NameId id) const { return texts_[id]; }
  size_t size() const { return texts_.size(); }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, NameId> ids_;
  std::unordered_map<size_t, NameId> utf16_ids_;  // by hash
};

// The entry for `key`, or that for `overflow` once the table is full.
template <typename Map>
typename Map::mapped_type& bounded_entry(Map& map, const typename Map::key_type& key,
                                         const typename Map::key_type& overflow, size_t limit = 2000) {
  if (const auto entry = map.find(key); entry != map.end()) return entry->second;
  return map[map.size() < limit ? key : overflow];
}

}  // namespace ep::report
