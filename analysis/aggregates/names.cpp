#include "analysis/aggregates/names.hpp"

#include "base/long_names.hpp"
#include "base/text.hpp"

namespace ep::report {
namespace {

constexpr size_t max_texts = 100'000;

}  // namespace

Names::Names() {
  intern("");
  intern("(other)");
}

std::string Names::bounded(std::string_view text) {
  return shortened_name(text, max_bytes);
}

NameId Names::intern(std::string_view text) {
  if (const auto known = ids_.find(text); known != ids_.end()) return known->second;
  std::string kept = bounded(text);
  if (const auto known = ids_.find(kept); known != ids_.end()) return known->second;
  if (texts_.size() >= max_texts) return other;
  const auto id = static_cast<NameId>(texts_.size());
  ids_.emplace(texts_.emplace_back(std::move(kept)), id);
  return id;
}

NameId Names::intern_utf16(Bytes text) {
  const size_t hash = std::hash<std::string_view>{}(as_text(text));
  if (const auto known = utf16_ids_.find(hash); known != utf16_ids_.end()) return known->second;
  if (utf16_ids_.size() >= max_texts) utf16_ids_.clear();
  return utf16_ids_[hash] = intern(to_utf8(text));
}

}  // namespace ep::report
