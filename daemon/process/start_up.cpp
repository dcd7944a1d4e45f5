#include "daemon/process/start_up.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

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

bool asks_to_be_suspended(const ipc::Environment& environment) {
  const auto own_port = environment.find("DOTNET_DefaultDiagnosticPortSuspend");
  if (own_port != environment.end() && own_port->second == "1") return true;
  const auto ports = environment.find("DOTNET_DiagnosticPorts");
  if (ports == environment.end()) return false;
  const std::string text = lowercase(ports->second);
  return std::ranges::any_of(split(text, ';'), [](std::string_view port) {
    // If a port has both tags, the first one applies. A port with neither suspends.
    return !port.empty() && port.find(",nosuspend") >= port.find(",suspend");
  });
}

void StartUp::found(Timestamp began, Timestamp now, bool suspends) {
  began_ = std::min(began, now);
  found_at_ = now;
  suspends_ = suspends;
}

void StartUp::saw_command_line(std::string_view command_line, Timestamp now) {
  // A space does not prove that arguments have appeared, because the host's path may hold one. A single-file
  // app names no assembly, so a longer command line also counts.
  const bool names_assembly =
      command_line.ends_with(".dll") || command_line.find(".dll ") != std::string_view::npos;
  const std::optional<size_t> before = std::exchange(command_line_size_, command_line.size());
  const bool has_grown = before && command_line.size() > *before;
  const bool is_long_started = !before && !suspends_ && now > began_ + longest_time_without_sign;
  if ((names_assembly || has_grown || is_long_started) && main_at_ == never) main_at_ = before ? now : began_;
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
