#include "ipc/procfs.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "base/file.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace ep::ipc::procfs {
namespace {

std::vector<int> numbered_entries(const std::string& folder) {
  std::vector<int> numbers;
  const auto names = list_directory(folder);
  for (size_t i = 0; names && i < names->size(); ++i) {
    if (const uint64_t number = leading_number((*names)[i])) numbers.push_back(static_cast<int>(number));
  }
  return numbers;
}

}  // namespace

uint64_t leading_number(std::string_view text, int base) {
  uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number, base);
  return number;
}

bool is_ours() {
  static const bool ours = [] {
    const auto status = read_file("/proc/self/status", mebibyte);
    return status && status_numbers(*status, "NSpid").size() <= 1 &&
           status_numbers(*status, "Pid") == std::vector{static_cast<uint64_t>(getpid())};
  }();
  return ours;
}

std::string read(int pid, std::string_view file) {
  if (pid <= 0 || !is_ours()) return {};
  auto content = read_file(fmt::format("/proc/{}/{}", pid, file), 32 * mebibyte);
  return content ? std::move(*content) : std::string();
}

std::vector<int> list_processes() {
  return numbered_entries("/proc");
}

std::vector<int> list_threads(int pid) {
  return is_ours() ? numbered_entries(fmt::format("/proc/{}/task", pid)) : std::vector<int>();
}

std::optional<Stat> stat(int pid) {
  const std::string line = read(pid, "stat");
  // The name may hold anything, so fields are counted from its last bracket. The first after it is number 3.
  const size_t open = line.find('(');
  const size_t close = line.rfind(") ");
  if (close == std::string::npos || open > close) return std::nullopt;
  const auto fields = split(std::string_view(line).substr(close + 2), ' ');
  if (fields.size() <= 22 - 3 || fields[0] == "Z") return std::nullopt;
  constexpr uint64_t kernel_thread_flag = 0x200000;
  return Stat{line.substr(open + 1, close - open - 1), leading_number(fields[22 - 3]),
              (leading_number(fields[9 - 3]) & kernel_thread_flag) != 0};
}

std::vector<uint64_t> status_numbers(std::string_view status, std::string_view key) {
  const size_t at = status.find(fmt::format("\n{}:\t", key));
  if (at == std::string_view::npos) return {};
  status.remove_prefix(at + key.size() + 3);
  std::vector<uint64_t> numbers;
  for (const auto word : split(status.substr(0, status.find('\n')), '\t'))
    numbers.push_back(leading_number(word));
  return numbers;
}

int inner_id(std::string_view status, int outer_id) {
  const std::vector<uint64_t> ids = status_numbers(status, "NSpid");
  return ids.empty() ? outer_id : static_cast<int>(ids.back());
}

std::string command_line(int pid) {
  std::string line = read(pid, "cmdline");
  std::ranges::replace(line, '\0', ' ');
  return valid_utf8(trim(line), 8192);
}

Environment environment(int pid) {
  const std::string block = read(pid, "environ");
  Environment variables;
  for (const std::string_view entry : split(std::string_view(block).substr(0, mebibyte), '\0')) {
    const size_t equals = entry.find('=');
    if (equals != std::string_view::npos)
      variables.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return variables;
}

}  // namespace ep::ipc::procfs
