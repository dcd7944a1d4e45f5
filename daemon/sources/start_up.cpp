#include "daemon/sources/start_up.hpp"

#include <algorithm>
#include <utility>

namespace ep::daemon {
namespace {

constexpr Nanos least_start_up_time = 500 * millisecond;
constexpr Nanos constructors_time = 250 * millisecond;
// A host that embeds the runtime never calls a Main.
constexpr Nanos longest_time_to_main = 2 * second;
constexpr Nanos longest_time_without_sign = 5 * second;

Timestamp later_by(Timestamp time, Nanos length) {
  return time == never ? never : time + length;
}

}  // namespace

void StartUp::found(Timestamp began, Timestamp now, bool suspends) {
  began_ = std::min(began, now);
  found_at_ = now;
  suspends_ = suspends;
}

void StartUp::saw_command_line(std::string_view command_line, Timestamp now) {
  const bool names_assembly =
      command_line.find(' ') != std::string_view::npos || command_line.ends_with(".dll");
  const bool is_first_look = !std::exchange(has_looked_, true);
  if (names_assembly && main_at_ == never) main_at_ = is_first_look ? began_ : now;
}

void StartUp::saw_header(Timestamp now) {
  header_at_ = std::min(header_at_, now);
}

bool StartUp::awaits_main(Timestamp now) const {
  return main_at_ == never && now < later_by(header_at_, minute) &&
         (is_suspended() || now < found_at_ + 10 * minute);
}

Timestamp StartUp::may_stop_sessions_at() const {
  return std::min(main_at_, later_by(header_at_, longest_time_to_main));
}

Timestamp StartUp::over_at() const {
  if (main_at_ != never) return std::max(began_ + least_start_up_time, main_at_ + constructors_time);
  return header_at_ != never ? header_at_ + longest_time_to_main : found_at_ + longest_time_without_sign;
}

}  // namespace ep::daemon
