#include <sys/stat.h>

#include "tests/heap/helpers.hpp"
#include "tests/sinks/receiver.hpp"

namespace ep::test {
namespace {

void check_is_private_core(const std::string& path) {
  struct stat info{};
  REQUIRE(stat(path.c_str(), &info) == 0);
  CHECK((info.st_mode & 0777) == 0600);
  CHECK(run_ok({"head", "-c", "4", path}) == "\177ELF");
}

}  // namespace

TEST_CASE("dotnet-dump opens the core that the command takes, and nothing is left in the app", "[core]") {
  if (!require_runtime() || !require_tool("dotnet-dump")) return;
  const Daemon no_daemon("", {.start = false});
  Target target({.tmpdir = no_daemon.tmpdir()});
  target.command("leak-list count=1234");
  const std::string core = no_daemon.folder() / "app.core";
  const Outcome outcome = no_daemon.command({"core", "-o", core});
  INFO(said(outcome));
  REQUIRE(outcome.status == 0);
  check_is_private_core(core);
  CHECK(find_files(target.tmpdir(), ".core").empty());
  CHECK_CONTAINS(run_ok({find_program("dotnet-dump"), "analyze", core, "-c",
                         "dumpheap -stat -type Target.Order", "-c", "exit"}),
                 "1,234");
}

TEST_CASE("a policy's core goes to file and upload sinks as one file, or not at all", "[core]") {
  const int runtime = GENERATE(8, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  SinkReceiver receiver(SinkReceiver::Protocol::http);
  Daemon daemon(policy_file(
      "  dump: {snapshot: core, core_type: mini, start: trigger, sinks: [disk, up, small]}\n",
      "rotate: {size: 1MiB}",
      fmt::format("  up: {{type: http, url: 'http://127.0.0.1:{}/{{file}}'}}\n"
                  "  small: {{type: file, directory: '${{FOLDER}}/small', retain: {{size: 2MiB}}, "
                  "rotate: {{size: 1MiB}}}}\n",
                  receiver.address().port)));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  daemon.wait_for("dump", "waiting");
  const Outcome outcome = daemon.command({"start", "dump", "--wait"});
  INFO(said(outcome));
  const std::vector<std::string> files = daemon.files("dump", "");
  REQUIRE(files.size() == 1);
  CHECK(files.front().ends_with(".core"));
  check_is_private_core(files.front());
  REQUIRE(wait_until([&] { return !receiver.accepted().empty(); }));
  CHECK((receiver.accepted().front().body == read_text(files.front())));
  CHECK(find_files(daemon.folder() / "small").empty());
  daemon.wait_for_log("a core was deleted");
  CHECK(find_files(target.tmpdir(), ".core").empty());

  REQUIRE(daemon.command({"core", "--type", "triage", "-o", daemon.folder() / "asked.core"}).status == 0);
  check_is_private_core(daemon.folder() / "asked.core");
}

TEST_CASE("a core that does not fit is refused, and a failure has the runtime's message", "[core]") {
  if (!require_runtime() || !require_namespaces()) return;
  const Daemon no_daemon("", {.start = false});
  const std::string small = no_daemon.folder().shared_folder("small");
  Target target({.tmpdir = small,
                 .launcher = {"unshare", "--mount", "sh", "-c",
                              R"(mount -t tmpfs -o size=1m none "$TMPDIR" && exec "$@")", "sh"}});
  const std::string core = no_daemon.folder() / "app.core";
  Arguments line{"core", "-p", std::to_string(target.pid()), "-o", core};
  CHECK_CONTAINS(no_daemon.command(line).errors, "has only 1MiB of space");
  line.emplace_back("--force");
  const Outcome forced = no_daemon.command(line);
  CHECK(forced.status == 1);
  CHECK_CONTAINS(forced.errors, "the runtime says: ");
  CHECK(!exists(core));
  CHECK(find_files(fmt::format("/proc/{}/root{}", target.pid(), small), ".core").empty());
  CHECK(target.exit() == 0);
}

}  // namespace ep::test
