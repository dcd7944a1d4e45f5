#include "analysis/symbols/statements.hpp"

#include <algorithm>
#include <set>

namespace ep::analysis {
namespace {

using Entry = nettrace::MethodOffsets::Entry;
using Points = std::span<const SequencePoint>;

bool is_optimised(const nettrace::Method& method) {
  constexpr uint32_t minimal = 1, tier_0 = 3, instrumented_tier_0 = 6;
  const uint32_t tier = (method.flags >> 7) & 7;
  return tier != minimal && tier != tier_0 && tier != instrumented_tier_0;
}

// The IL offsets of the entries that hold at `native`. Several can begin at one place.
std::vector<uint32_t> il_at(const std::vector<Entry>& entries, uint32_t native) {
  const auto after = std::ranges::upper_bound(entries, native, {}, &Entry::native);
  if (after == entries.begin()) return {};
  std::vector<uint32_t> offsets;
  for (const Entry& entry : std::ranges::equal_range(entries, std::prev(after)->native, {}, &Entry::native)) {
    if (entry.il >= 0) offsets.push_back(static_cast<uint32_t>(entry.il));
  }
  return offsets;
}

// The points whose code may lie under the entry for `il`. The JIT makes no entry for a statement that begins
// with values on the IL's stack, so that one's code lies under the entry before. And where it optimises, it
// may move a statement into the next one.
Points points_under(Points points, const std::set<uint32_t>& mapped, uint32_t il, bool is_optimised_code) {
  auto first = std::ranges::upper_bound(points, il, {}, &SequencePoint::il);
  if (first == points.begin() || std::prev(first)->line == 0) return {};
  --first;
  const auto next = mapped.upper_bound(il);
  const auto end =
      next == mapped.end() ? points.end() : std::ranges::lower_bound(points, *next, {}, &SequencePoint::il);
  const auto lacks_entry = [&](auto point) {
    return point->line != 0 && *mapped.lower_bound(point->il) >= std::next(point)->il;
  };
  while (is_optimised_code && first != points.begin() && lacks_entry(std::prev(first))) --first;
  return {first, end};
}

}  // namespace

SourceLine statement_at(const PortablePdb& pdb, const nettrace::Method& method, uint32_t first,
                        uint32_t last) {
  const std::vector<Entry> entries = method.offsets.entries();
  const std::vector<SequencePoint> points = pdb.points_of(method.token);
  std::set<uint32_t> mapped;
  for (const Entry& entry : entries) {
    if (entry.il >= 0) mapped.insert(static_cast<uint32_t>(entry.il));
  }
  std::set<uint32_t> offsets;
  for (const uint32_t native : {first, last}) {
    const std::vector<uint32_t> here = il_at(entries, native);
    if (here.empty()) return {};
    offsets.insert(here.begin(), here.end());
  }

  std::set<uint32_t> documents;
  std::set<uint32_t> statements;
  std::set<uint32_t> braces;
  for (const uint32_t il : offsets) {
    const Points under = points_under(points, mapped, il, is_optimised(method));
    if (under.empty()) return {};
    for (const SequencePoint& point : under) {
      if (point.line == 0) continue;
      documents.insert(point.document);
      (point.is_brace ? braces : statements).insert(point.line);
    }
  }
  const std::set<uint32_t>& lines = statements.empty() ? braces : statements;
  std::string file = documents.size() == 1 ? pdb.document_path(*documents.begin()) : "";
  if (file.empty()) return {};
  return {std::move(file), *lines.begin(), *lines.rbegin()};
}

}  // namespace ep::analysis
