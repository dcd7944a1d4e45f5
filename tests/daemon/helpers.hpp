// Shared by the tests that drive the eventpiped binary against real processes.
#pragma once

#include <csignal>

#include "tests/catch.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/judge.hpp"
#include "tests/support/target.hpp"

#define CHECK_CONTAINS(text, part)                      \
  do {                                                  \
    const std::string searched(std::string_view{text}); \
    INFO(searched.substr(0, 4000));                     \
    CHECK(::ep::test::contains(searched, (part)));      \
  } while (false)

namespace ep::test {

// One line under `policies:`, which sends Target's numbered events to `sinks`. `more` is further keys.
std::string numbers_policy(std::string_view name, std::string_view more = "",
                           std::string_view sinks = "disk");
// A policy file with a file sink called "disk". `disk` is further keys of it; `rest` is further lines,
// which begin under `sinks:`.
std::string policy_file(std::string_view policies, std::string_view disk = "", std::string_view rest = "");
// The `rest` of a file whose daemon listens where port_of() points an app.
constexpr std::string_view listening = "discovery: {listen: '${FOLDER}/port.sock'}\n";
Environment port_of(const Daemon& daemon, std::string_view tag = "suspend");

// Waits until a policy on Test-Numbers hears this target.
DaemonStatus::Recording attached(const Daemon& daemon, Target& target, std::string_view policy);
// Waits until the policy has no running recording left.
void detached(const Daemon& daemon, std::string_view policy);
// Stops the daemon, which must end well and leave no unfinished file.
void finish(Daemon& daemon);
// The policy's files as one.
Verdict judge_policy(const Daemon& daemon, std::string_view policy, const JudgeOptions& options = {});

std::string warnings_of(const DaemonStatus::Recording& recording);
// Both output streams.
std::string said(const Outcome& outcome);
// How numbers_in() shows 0 to count - 1.
std::string first_numbers(int64_t count);

// The JSON text of the value at a JSON pointer.
std::string json_at(const std::string& json, const std::string& pointer);
// The same in `eventpiped info --json`.
std::string info_at(const std::string& path, const std::string& pointer);

struct JsonLine {
  std::string time, instance, process, policy, provider, event;
  int pid = 0;
  int id = 0;
  int64_t thread = 0;
  std::map<std::string, std::string> fields;  // as JSON text
  std::map<std::string, std::string> labels;
  std::vector<std::string> stack;
};

// Throws on a line that is not valid JSON in valid UTF-8, or that lacks a key.
std::vector<JsonLine> parse_lines(std::string_view text, std::string_view provider = "Test-Numbers");
std::string numbers_in(const std::vector<JsonLine>& lines);
std::string read_all(const std::vector<std::string>& paths);

// Mount and PID namespaces that last as long as this object.
class Namespaces {
 public:
  Namespaces();

  // A command line, or a launcher, that runs inside.
  Arguments enter(const Arguments& arguments = {}) const;
  // How a path inside is reached from outside.
  std::string outside(const std::string& path) const;

 private:
  Subprocess holder_;
};

}  // namespace ep::test
