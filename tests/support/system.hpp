// Files, waiting and skipping. Everything in tests/support reports a failure by throwing, which fails the
// test.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace ep::test {

// Long enough for a loaded machine. A test that passes never waits this long.
constexpr Nanos patience = 60 * second;

// False if the condition still does not hold at the deadline.
[[nodiscard]] bool wait_until(const std::function<bool()>& condition, Nanos timeout = patience);
void sleep_for(Nanos time);

// A folder that is removed with its content. Its path is short, to leave room in a socket's address.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }
  // Creates a folder inside that every user may write to, and returns its path.
  std::string shared_folder(std::string_view name) const;

 private:
  std::string path_;
};

std::string read_text(const std::string& path);
void write_text(const std::string& path, std::string_view text);
bool exists(const std::string& path);
// Paths of the regular files at any depth whose names end in `suffix`, sorted. None if the folder is missing.
std::vector<std::string> find_files(const std::string& folder, std::string_view suffix = "");

bool contains(std::string_view text, std::string_view part);
size_t occurrences(std::string_view text, std::string_view part);
// The lines that a newline ends.
std::vector<std::string> lines_of(std::string_view text);

// A path in the checkout.
std::string source_path(std::string_view relative);
// A path in the folder that scripts/prepare-tests fills: "bin/dotnet-trace", "aspire-dashboard",
// "sdk/dotnet".
std::string tool_path(std::string_view relative);
// The path of a program from scripts/prepare-tests or on PATH; empty if there is none.
std::string find_program(const std::string& name);

// Says that the test is skipped and returns false; with CI=true it fails the test. Use these as
// `if (!require_tool("zstd")) return;`.
bool skip(std::string_view reason);
[[nodiscard]] bool require_tool(const std::string& name);
[[nodiscard]] bool require_root();
// Root, and allowed to make mount and PID namespaces.
[[nodiscard]] bool require_namespaces();

}  // namespace ep::test
