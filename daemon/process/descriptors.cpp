#include "daemon/process/descriptors.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/file.hpp"
#include "base/text.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

constexpr uint32_t surveyed_descriptors = 32;

// A file counts for its folder and for the two above, as files that leak may each have a folder of their own.
std::vector<std::string> kinds_of_target(std::string_view target) {
  if (target.starts_with("socket:")) return {"sockets"};
  if (target.starts_with("pipe:")) return {"pipes"};
  if (target.starts_with("anon_inode:")) return {fmt::format("{} descriptors", target.substr(11))};
  if (!target.starts_with('/')) return {};
  std::vector<std::string> kinds{"files"};
  std::string folder = parent_directory(std::string(target));
  for (; kinds.size() <= 3 && folder != "/"; folder = parent_directory(folder))
    kinds.push_back("files in " + folder);
  return kinds;
}

// A new descriptor gets the lowest free number, so those that stay open gather at the highest numbers.
std::string kind_of_highest(const std::string& folder) {
  const auto names = list_directory(folder);
  if (!names) return {};
  std::vector<uint64_t> numbers;
  numbers.reserve(names->size());
  for (const std::string& name : *names) numbers.push_back(ipc::procfs::leading_number(name));
  std::ranges::sort(numbers, std::greater{});
  numbers.resize(std::min<size_t>(numbers.size(), surveyed_descriptors));
  std::map<std::string, size_t> counts;
  for (const uint64_t number : numbers) {
    std::array<char, 512> target{};
    if (readlink(fmt::format("{}/{}", folder, number).c_str(), target.data(), target.size() - 1) < 0)
      continue;
    for (const std::string& kind : kinds_of_target(target.data())) ++counts[kind];
  }
  std::string most_exact;
  for (const auto& [kind, count] : counts) {
    if (2 * count > numbers.size() && kind.size() > most_exact.size()) most_exact = kind;
  }
  return valid_utf8(most_exact, 256);
}

}  // namespace

// From Linux 6.2 the folder's size is the count. Before that it is listed, in at most 0.1% of the time.
uint32_t DescriptorCounter::count_now(const std::string& folder) {
  struct stat info{};
  if (stat(folder.c_str(), &info) != 0) return 0;
  if (info.st_size > 0) return static_cast<uint32_t>(info.st_size);
  if (const Timestamp began = monotonic_now(); began >= next_listing_) {
    const auto names = list_directory(folder);
    listed_ = names ? static_cast<uint32_t>(names->size()) : 0;
    next_listing_ = began + std::min(1000 * (monotonic_now() - began), minute);
  }
  return listed_;
}

uint32_t DescriptorCounter::count() {
  const std::string folder = fmt::format("/proc/{}/fd", pid_);
  const uint32_t open = count_now(folder);
  if (open == 0) return 0;
  const uint32_t before = std::min(surveyed_.value_or(open), open);
  const bool has_grown = open - before >= std::max(2 * surveyed_descriptors, before / 4);
  if (has_grown) newest_ = kind_of_highest(folder);
  surveyed_ = has_grown ? open : before;
  return open;
}

}  // namespace ep::daemon
