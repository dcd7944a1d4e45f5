#include "analysis/findings/next_steps.hpp"

#include <fmt/core.h>

namespace ep::report {
namespace {

std::string as_shell_argument(const std::string& path) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/";
  std::string word = path.starts_with('-') ? "./" + path : path;
  if (word.find_first_not_of(plain) == std::string::npos) return word;
  std::string quoted = "'";
  for (const char character : word) quoted += character == '\'' ? "'\\''" : std::string(1, character);
  return quoted + "'";
}

}  // namespace

std::string record_next(const Aggregates& process, std::string_view options) {
  return fmt::format("eventpiped record -p {} {} --duration 10s", process.pid, options);
}

std::string stacks_next(const Aggregates& process) {
  return fmt::format("eventpiped stacks -p {}", process.pid);
}

std::string read_next(const Aggregates& process, std::string_view command, std::string_view options) {
  return fmt::format("eventpiped {} {}{}{}", command, as_shell_argument(process.path),
                     options.empty() ? "" : " ", options);
}

std::string profile_next(const Aggregates& process, std::string_view profile, Timestamp since) {
  return read_next(process, "convert",
                   fmt::format("--to folded --profile {} {}", profile, since_option(process, since)));
}

std::string since_option(const Aggregates& process, Timestamp since) {
  return fmt::format("--since {}Z", rfc3339(since + process.utc_offset).substr(0, 19));
}

}  // namespace ep::report
