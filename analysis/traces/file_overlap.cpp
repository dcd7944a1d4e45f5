#include "analysis/traces/file_overlap.hpp"

#include <algorithm>
#include <charconv>

#include "base/file.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

// The 7 of "gc-20260301T143000Z-7.nettrace", or 0.
uint64_t number_in_series(const TraceFile& file) {
  const std::string_view name = file_name(file.path);
  uint64_t number = 0;
  if (const size_t dash = name.rfind('-'); dash != std::string_view::npos)
    std::from_chars(name.data() + dash + 1, name.data() + name.size(), number);
  return number;
}

// Whether `next` is the file that rotation began after `file`. In a flood its first events can be older than
// the last ones of `file`, although they are not duplicates.
bool is_continued_by(const TraceFile& file, const TraceFile& next) {
  if (!ended(file, nettrace::Ending::continued) || !same_policy(file, next)) return false;
  // Files of two sinks that share a folder can have consecutive numbers too, but those overlap for longer.
  const Nanos overlap = file.busy_span().second - next.busy_span().first;
  const Nanos both = next.busy_span().second - file.busy_span().first;
  return overlap < std::min(both / 2, 2 * second) &&
         parent_directory(file.path) == parent_directory(next.path) &&
         number_in_series(file) + 1 == number_in_series(next);
}

}  // namespace

bool same_policy(const TraceFile& a, const TraceFile& b) {
  return a.is_ours && b.is_ours && a.process.policy == b.process.policy;
}

// A thread writes an event to one session after another, and may walk its stack in between.
Nanos skew_between(const TraceFile& a, const TraceFile& b) {
  return same_policy(a, b) ? 0 : 2 * millisecond;
}

bool ended(const TraceFile& file, nettrace::Ending ending) {
  return file.ending == ending_name(ending);
}

bool may_share_events(const TraceFile& a, const TraceFile& b) {
  const Nanos skew = skew_between(a, b);
  const Stretch in_a = a.busy_span();
  const Stretch in_b = b.busy_span();
  if (in_a.first > in_b.second + skew || in_b.first > in_a.second + skew) return false;
  // Files that only touch do not overlap: rotation can put two events with the same time in different files.
  if (skew == 0 && in_a != in_b && (in_a.first == in_b.second || in_b.first == in_a.second)) return false;
  if (is_continued_by(a, b)) return false;
  // The reader has already dropped what a dump repeats of its own policy.
  return !same_policy(a, b) || (!a.dump_reason && !b.dump_reason);
}

}  // namespace ep::analysis
