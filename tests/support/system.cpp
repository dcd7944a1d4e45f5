#include "tests/support/system.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <stdexcept>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/support/subprocess.hpp"

namespace ep::test {

bool wait_until(const std::function<bool()>& condition, Nanos timeout) {
  const Timestamp deadline = monotonic_now() + timeout;
  for (Nanos pause = millisecond;; pause = std::min(2 * pause, 50 * millisecond)) {
    if (condition()) return true;
    if (monotonic_now() >= deadline) return false;
    sleep_for(pause);
  }
}

void sleep_for(Nanos time) {
  timespec left{time / second, time % second};
  while (nanosleep(&left, &left) != 0 && errno == EINTR) {
  }
}

TempDir::TempDir() : path_("/tmp/ep-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error(os_error("mkdtemp", errno).message);
  chmod(path_.c_str(), 0755);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDir::shared_folder(std::string_view name) const {
  std::string folder = *this / name;
  std::filesystem::create_directories(folder);
  chmod(folder.c_str(), 0777);
  return folder;
}

std::string read_text(const std::string& path) {
  auto text = read_file(path, size_t{1} << 31);
  if (!text) throw std::runtime_error(text.error().message);
  return std::move(*text);
}

void write_text(const std::string& path, std::string_view text) {
  std::FILE* file = std::fopen(path.c_str(), "we");
  if (file == nullptr) throw std::runtime_error(os_error(path, errno).message);
  const bool written = text.empty() || std::fwrite(text.data(), text.size(), 1, file) == 1;
  if (std::fclose(file) != 0 || !written) throw std::runtime_error(os_error(path, errno).message);
}

bool exists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

std::vector<std::string> find_files(const std::string& folder, std::string_view suffix) {
  std::vector<std::string> paths;
  const auto names = list_directory(folder);
  if (!names) return paths;
  for (const auto& name : *names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    struct stat file{};
    if (lstat(path.c_str(), &file) != 0) continue;
    if (S_ISREG(file.st_mode) && name.ends_with(suffix)) paths.push_back(path);
    if (S_ISDIR(file.st_mode)) std::ranges::move(find_files(path, suffix), std::back_inserter(paths));
  }
  return paths;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

size_t occurrences(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  return lines;
}

std::string source_path(std::string_view relative) {
  // Test programs are in build/<preset>/tests. A compiled-in path would keep checkouts from sharing a cache.
  for (auto folder = std::filesystem::read_symlink("/proc/self/exe"); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (exists(folder / "CMakePresets.json")) return folder / relative;
  }
  return std::filesystem::current_path() / relative;
}

std::string tool_path(std::string_view relative) {
  return source_path("build/test-tools/").append(relative);
}

std::string find_program(const std::string& name) {
  if (contains(name, "/")) return exists(name) ? name : "";
  const char* path = std::getenv("PATH");
  const std::string folders = fmt::format("{}:{}:/usr/sbin", tool_path("bin"), path != nullptr ? path : "");
  for (const auto folder : split(folders, ':')) {
    std::string candidate = fmt::format("{}/{}", folder, name);
    if (access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return "";
}

bool skip(std::string_view reason) {
  const char* ci = std::getenv("CI");
  if (ci != nullptr && std::string_view(ci) == "true") {
    throw std::runtime_error(fmt::format("nothing may be skipped with CI=true: {}", reason));
  }
  fmt::print(stderr, "SKIPPED: {}\n", reason);
  return false;
}

bool require_tool(const std::string& name) {
  return !find_program(name).empty() || skip(name + " is missing; scripts/test installs it");
}

bool require_root() {
  return geteuid() == 0 || skip("this test needs root");
}

bool require_namespaces() {
  if (!require_root() || !require_tool("unshare")) return false;
  static const bool allowed = run({"unshare", "--mount-proc", "--pid", "--fork", "true"}).status == 0;
  return allowed || skip("this test needs mount and PID namespaces");
}

}  // namespace ep::test
