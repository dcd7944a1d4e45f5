#include <fcntl.h>
#include <unistd.h>

#include "tests/daemon/helpers.hpp"

namespace ep::test {
namespace {

Arguments record_line(const std::string& output, const Arguments& options, const Arguments& command = {}) {
  Arguments line{eventpiped_path(), "record", "-o", output};
  for (const auto* part : {&options, &command}) line.insert(line.end(), part->begin(), part->end());
  return line;
}

Arguments then_target(int runtime, const Arguments& commands) {
  Arguments line = target_command_line(runtime);
  line.insert(line.begin(), "--");
  line.insert(line.end(), commands.begin(), commands.end());
  return line;
}

}  // namespace

TEST_CASE("record finishes its file at Ctrl-C, with stacks and rundown", "[record]") {
  const int runtime = GENERATE(3, 8, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  const TempDir folder;
  Target target({.runtime = runtime});
  Subprocess record(record_line(folder / "a.nettrace",
                                {"-p", std::to_string(target.pid()), "--providers", "Test-Numbers:0x1:4"}),
                    {.environment = {{"TMPDIR", target.tmpdir()}}});
  target.wait_enabled();
  target.command("emit count=1000");
  CHECK(!exists(folder / "a.nettrace"));
  record.signal(SIGINT);
  CHECK(record.wait() == 0);
  CHECK(!contains(record.errors(), "\r"));
  CHECK(find_files(folder.path()) == Arguments{folder / "a.nettrace"});

  const Verdict verdict = judge(folder / "a.nettrace");
  CHECK(numbers_in(verdict) == "0-999");
  CHECK(verdict.methods.contains("Target.Numbers.Early"));
  CHECK(verdict.rundown_methods > 300);
  target.wait_enabled(false);
}

TEST_CASE("record by name, for a duration, without stacks or rundown, shows progress on a terminal",
          "[record]") {
  if (!require_runtime()) return;
  const TempDir folder;
  const FileDescriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  REQUIRE(unlockpt(terminal.get()) == 0);
  const auto screen = open_file(ptsname(terminal.get()), O_RDWR | O_NOCTTY);
  Target target({.arguments = {"background emit count=100000000 rate=200"}});
  const Arguments options{"-n",         "Target",      "--providers", "Test-Numbers:0x1:4",
                          "--duration", "00:00:00:02", "--no-stacks", "--no-rundown"};
  CHECK(run(record_line(folder / "a.nettrace", options),
            {.environment = {{"TMPDIR", target.tmpdir()}, {"TERM", "xterm"}}, .error_fd = screen->get()})
            .status == 0);
  std::string shown(4096, '\0');
  fcntl(terminal.get(), F_SETFL, O_NONBLOCK);
  CHECK(read(terminal.get(), shown.data(), shown.size()) > 0);
  CHECK(occurrences(shown, "\r") > occurrences(shown, "\n"));

  const Verdict verdict = judge(folder / "a.nettrace");
  CHECK(verdict.numbers.size() == 1);
  CHECK(verdict.with_stacks == 0);
  CHECK(verdict.rundown_events == 0);
}

TEST_CASE("record finds a pid's own TMPDIR, takes --clrevents and --preset, and ends with the process",
          "[record]") {
  if (!require_runtime()) return;
  const TempDir folder;
  Target target;
  Subprocess record(record_line(folder / "a.nettrace",
                                {"-p", std::to_string(target.pid()), "--providers", "Test-Numbers:0x1:4",
                                 "--clrevents", "exception", "--preset", "gc", "--buffersize", "64"}),
                    {.environment = {{"TMPDIR", folder.shared_folder("tmp")}}});
  target.wait_enabled();
  // The first event in the file shows that all of the recording's sessions are open.
  target.command("emit");
  REQUIRE(wait_until([&] { return !find_files(folder.path(), ".partial").empty(); }));
  target.command("throw count=2");
  target.command("gc");
  target.exit();
  CHECK(record.wait() == 0);
  const Verdict verdict = judge(folder / "a.nettrace");
  CHECK(verdict.count("Microsoft-Windows-DotNETRuntime", 80) == 2);
  CHECK(verdict.collections.size() == 1);
}

TEST_CASE("record takes dotnet-trace's profiles", "[record]") {
  const std::string profile = GENERATE("gc-collect", "gc-verbose");
  CAPTURE(profile);
  if (!require_runtime()) return;
  const TempDir folder;
  const Outcome outcome = run(record_line(folder / "a.nettrace", {"--profile", profile},
                                          then_target(newest_runtime, {"gc", "throw count=2", "exit"})),
                              {.environment = {{"TMPDIR", folder.shared_folder("tmp")}}});
  INFO(said(outcome));
  REQUIRE(outcome.status == 0);
  const Verdict verdict = judge(folder / "a.nettrace");
  CHECK(verdict.collections.size() == 1);
  CHECK(verdict.count("Microsoft-Windows-DotNETRuntime", 80) == (profile == "gc-verbose" ? 2 : 0));
}

TEST_CASE("record with a command traces it from startup and returns its status", "[record]") {
  const int runtime = GENERATE(6, 8, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  const TempDir folder;
  const Outcome outcome =
      run(record_line(folder / "a.nettrace", {"--providers", "Test-Numbers:0x1:4"},
                      then_target(runtime, {"emit count=5", "child command='emit start=77'", "exit code=7"})),
          {.environment = {{"TMPDIR", folder.shared_folder("tmp")}}});
  INFO(said(outcome));
  CHECK(outcome.status == 7);
  CHECK(occurrences(outcome.output, "\nok") == 2);
  const Verdict verdict = judge(folder / "a.nettrace");
  CHECK(numbers_in(verdict) == "0-4");
  CHECK(verdict.methods.contains("Target.Numbers.Early"));
}

TEST_CASE("record lets its command run on after the recording", "[record]") {
  if (!require_runtime()) return;
  const TempDir folder;
  Subprocess record(
      record_line(folder / "a.nettrace", {"--providers", "Test-Numbers:0x1:4", "--duration", "1s"},
                  then_target(newest_runtime, {"background emit count=100000000 rate=200"})),
      {.environment = {{"TMPDIR", folder.shared_folder("tmp")}}});
  REQUIRE(wait_until([&] { return exists(folder / "a.nettrace"); }));
  record.write("child\nexit code=3\n");
  CHECK(record.wait() == 3);
}

TEST_CASE("record says why it cannot", "[record]") {
  if (!require_runtime()) return;
  const TempDir folder;
  const Target one({.tmpdir = folder.shared_folder("tmp")});
  const Target two({.tmpdir = one.tmpdir()});
  const std::string pid = std::to_string(one.pid());
  const auto refusal = [&](const Arguments& options, const std::string& output = "a.nettrace") {
    const Outcome outcome =
        run(record_line(folder / output, options), {.environment = {{"TMPDIR", one.tmpdir()}}});
    CAPTURE(options);
    CHECK(outcome.status != 0);
    CHECK(find_files(folder.path()).empty());
    return outcome.errors;
  };
  CHECK_CONTAINS(refusal({"-p", std::to_string(getpid())}), std::to_string(getpid()));
  CHECK_CONTAINS(refusal({"-n", "Absent"}), "Absent");
  CHECK_CONTAINS(refusal({"-n", "Target"}), std::to_string(two.pid()));
  CHECK_CONTAINS(refusal({"-p", pid, "--preset", "gcc"}), "gcc");
  CHECK_CONTAINS(refusal({"-p", pid, "--buffersize", "0"}), "buffer");
  CHECK_CONTAINS(refusal({"--", folder / "absent-program"}), "absent-program");
  CHECK_CONTAINS(refusal({"--", "true"}), ".NET");
  CHECK(run(record_line("/dev/null/a.nettrace", {"-p", pid}), {.environment = {{"TMPDIR", one.tmpdir()}}})
            .status == 1);
}

}  // namespace ep::test
