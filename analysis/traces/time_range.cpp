#include "analysis/traces/time_range.hpp"

#include <algorithm>
#include <chrono>

#include "base/units.hpp"

namespace ep::analysis {
namespace {

class DateParser {
 public:
  explicit DateParser(std::string_view text) : text_(text) {}

  std::optional<UtcTime> parse() {
    const int year = number(4, 2200);
    const auto month = static_cast<unsigned>(number_after("-", 12));
    const auto day = static_cast<unsigned>(number_after("-", 31));
    Nanos time = number_after("Tt ", 23) * hour;
    time += number_after(":", 59) * minute;
    time += number_after(":", 60) * second;
    if (take(".")) time += fraction();
    time -= zone();
    const auto date = std::chrono::year(year) / std::chrono::month(month) / std::chrono::day(day);
    if (!ok_ || !text_.empty() || !date.ok() || year < 1900) return std::nullopt;
    return std::chrono::sys_days(date).time_since_epoch().count() * 24 * hour + time;
  }

 private:
  bool take(std::string_view any_of) {
    if (text_.empty() || any_of.find(text_.front()) == std::string_view::npos) return false;
    text_.remove_prefix(1);
    return true;
  }

  bool at_digit() const { return !text_.empty() && text_.front() >= '0' && text_.front() <= '9'; }

  int number(int digits, int largest) {
    int value = 0;
    for (; digits > 0 && at_digit(); --digits, text_.remove_prefix(1))
      value = value * 10 + (text_.front() - '0');
    if (digits > 0 || value > largest) ok_ = false;
    return value;
  }

  int number_after(std::string_view separators, int largest) {
    if (!take(separators)) ok_ = false;
    return number(2, largest);
  }

  Nanos fraction() {
    if (!at_digit()) ok_ = false;
    Nanos nanos = 0;
    for (Nanos unit = second / 10; at_digit(); unit /= 10) nanos += number(1, 9) * unit;
    return nanos;
  }

  Nanos zone() {
    if (take("Zz")) return 0;
    const int sign = text_.starts_with('-') ? -1 : 1;
    const Nanos hours = number_after("+-", 23) * hour;
    return sign * (hours + number_after(":", 59) * minute);
  }

  std::string_view text_;
  bool ok_ = true;
};

Result<TimeBound> parse_bound(std::string_view option, std::string_view text) {
  using enum TimeBound::From;
  if (text.empty()) return TimeBound{};
  if (text.starts_with('+') || text.starts_with('-')) {
    const auto length = parse_duration(text.substr(1));
    if (!length) return fail("{} {}: {}", option, text, length.error().message);
    return text.starts_with('+') ? TimeBound{trace_start, *length} : TimeBound{trace_end, -*length};
  }
  if (const auto time = DateParser(text).parse()) return TimeBound{epoch, *time};
  return fail("{} {}: expected a time such as 2026-03-01T14:30:00Z, +2s from the start or -5m from the end",
              option, text);
}

UtcTime resolve_bound(const TimeBound& bound, const TimeRange& span, UtcTime unbounded) {
  using enum TimeBound::From;
  if (bound.from == nowhere) return unbounded;
  if (bound.from == epoch) return bound.offset;
  UtcTime time = 0;
  if (__builtin_add_overflow(bound.from == trace_start ? span.since : span.until, bound.offset, &time))
    return bound.offset > 0 ? never : -never;
  return time;
}

}  // namespace

Result<TimeSelection> parse_time_selection(std::string_view since, std::string_view until) {
  const auto first = parse_bound("--since", since);
  if (!first) return first.error();
  const auto last = parse_bound("--until", until);
  if (!last) return last.error();
  return TimeSelection{*first, *last};
}

Result<TimeRange> TimeSelection::resolve(const TimeRange& span) const {
  const TimeRange range{resolve_bound(since, span, -never), resolve_bound(until, span, never)};
  if (range.since > range.until)
    return fail("--since ({}) is after --until ({})", rfc3339(range.since), rfc3339(range.until));
  return range;
}

}  // namespace ep::analysis
