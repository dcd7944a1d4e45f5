#include <fcntl.h>
#include <unistd.h>

#include "tests/daemon/helpers.hpp"
#include "tests/support/net.hpp"

namespace ep::test {

TEST_CASE("a reload adds and removes a session while another loses nothing", "[reload]") {
  const int runtime = GENERATE(3, 6, 8, 9, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  const std::string steady = numbers_policy("steady");
  Daemon daemon(policy_file(steady));
  Target target({.runtime = runtime, .tmpdir = daemon.tmpdir()});
  const auto before = attached(daemon, target, "steady");
  target.command("background emit count=100000000 rate=2000");

  daemon.write_policy(policy_file(steady + numbers_policy("extra", "stacks: true")));
  daemon.wait_for_events("extra", 100);
  CHECK(daemon.reload(policy_file(steady)).status == 0);
  REQUIRE(wait_until([&] { return !daemon.files("extra").empty(); }));
  CHECK(daemon.wait_for("steady").started == before.started);

  target.command("stop");
  const int64_t written = std::stoll(target.command("join"));
  finish(daemon);
  REQUIRE(daemon.files().size() == 2);
  const auto verdicts = judge_all({daemon.files("steady").at(0), daemon.files("extra").at(0)});
  CHECK(numbers_in(verdicts[0]) == first_numbers(written));
  CHECK(verdicts[0].lost == 0);
  CHECK(verdicts[1].numbers.size() == 1);
  CHECK(verdicts[1].methods.contains("Target.Numbers.Early"));
}

TEST_CASE("a changed policy restarts, and `policies: {}` stops everything", "[reload]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  Target target({.tmpdir = daemon.tmpdir()});
  const auto before = attached(daemon, target, "one");
  target.command("emit count=5");
  REQUIRE(daemon.reload(policy_file(numbers_policy("one", "stacks: true"))).status == 0);
  REQUIRE(wait_until([&] { return daemon.files().size() == 1; }));
  CHECK(attached(daemon, target, "one").started != before.started);
  target.command("emit count=3 start=5");
  REQUIRE(daemon.reload(policy_file("")).status == 0);
  target.wait_enabled(false);
  REQUIRE(wait_until([&] { return daemon.files().size() == 2; }));

  const Verdict both = judge_policy(daemon, "one");
  CHECK(numbers_in(both) == "0-7");
  CHECK(both.count_with_stacks("Test-Numbers") == 3);
}

TEST_CASE("an edit to a sink moves the data without losing any", "[reload]") {
  if (!require_runtime() || !require_tool("zstd")) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("background emit count=100000000 rate=2000");
  daemon.wait_for_events("one", 100);
  REQUIRE(daemon.reload(policy_file(numbers_policy("one"), "compression: zstd")).status == 0);
  REQUIRE(wait_until([&] { return !daemon.files().empty(); }));
  daemon.wait_for_events("one", daemon.wait_for("one").events + 100);
  target.command("stop");
  const int64_t written = std::stoll(target.command("join"));
  finish(daemon);
  const Arguments files{daemon.files().at(0), daemon.files("one", ".nettrace.zst").at(0)};
  CHECK(numbers_in(combined(judge_all(files))) == first_numbers(written));
}

TEST_CASE("a replaced sink whose receiver hangs spools its queue at a stop", "[reload]") {
  if (!require_runtime()) return;
  const FileDescriptor deaf = listen_tcp();
  const auto file = [&](std::string_view path) {
    return policy_file(numbers_policy("one", "", "up"), "",
                       fmt::format("  up: {{type: http, url: 'http://127.0.0.1:{}/{}', rotate: {{age: 1s}}, "
                                   "spool: {{directory: '${{FOLDER}}/spool'}}}}\n",
                                   local_port(deaf), path));
  };
  Daemon daemon(file("old"));
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("emit count=10");
  REQUIRE(wait_until([&] { return !find_files(daemon.folder() / "spool", ".nettrace").empty(); }));
  target.command("emit count=990 start=10");
  daemon.wait_for_events("one", 1000);
  REQUIRE(daemon.reload(file("new")).status == 0);
  CHECK(daemon.stop() == 0);
  CHECK(!contains(daemon.log(), "did not close in time"));
  CHECK(numbers_in(combined(judge_all(find_files(daemon.folder() / "spool", ".nettrace")))) ==
        first_numbers(1000));
}

TEST_CASE("SIGHUP reloads a file whose change could not be seen", "[reload]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(""));
  Target target({.tmpdir = daemon.tmpdir()});
  // While the writer holds the file open, only the signal says that it is complete.
  const auto file = open_file(daemon.policy_path(), O_WRONLY | O_TRUNC);
  const std::string text = policy_file(numbers_policy("one"));
  REQUIRE(write(file->get(), text.data(), text.size()) == static_cast<ssize_t>(text.size()));
  daemon.process().signal(SIGHUP);
  attached(daemon, target, "one");
}

TEST_CASE("a file written in two steps is read only when whole", "[reload]") {
  if (!require_runtime()) return;
  const std::string sinks = "sinks: {disk: {type: file, directory: '${TRACES}'}}\npolicies:\n";
  Daemon daemon(sinks + numbers_policy("first") + numbers_policy("last"));
  Target target({.tmpdir = daemon.tmpdir()});
  const auto before = attached(daemon, target, "last");
  {
    // The first part alone is valid, and would stop "last".
    const auto file = open_file(daemon.policy_path(), O_WRONLY | O_TRUNC);
    for (const auto& part :
         {sinks + numbers_policy("first"), numbers_policy("added") + numbers_policy("last")}) {
      REQUIRE(write(file->get(), part.data(), part.size()) == static_cast<ssize_t>(part.size()));
      // The daemon holds an event for longer than it lets a changed file settle.
      const int64_t seen = daemon.wait_for("last").events;
      target.command("emit count=1");
      daemon.wait_for_events("last", seen + 1);
    }
  }
  attached(daemon, target, "added");
  CHECK(daemon.wait_for("last").started == before.started);
}

TEST_CASE("a ConfigMap swap is a reload, every time", "[reload]") {
  if (!require_runtime()) return;
  Daemon daemon("", {.start = false});
  const SpawnOptions in_volume{.directory = daemon.folder() / "config"};
  const auto publish = [&](const std::string& version) {
    write_text(daemon.folder().shared_folder("config/.." + version) + "/policy.yaml",
               policy_file(numbers_policy(version)));
    run_ok({"ln", "-s", ".." + version, "..data_tmp"}, in_volume);
    run_ok({"mv", "-T", "..data_tmp", "..data"}, in_volume);
  };
  publish("v1");
  run_ok({"ln", "-sf", "..data/policy.yaml", "policy.yaml"}, in_volume);
  daemon.start();
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "v1");
  for (const auto& [old, next] : {std::pair{"v1", "v2"}, std::pair{"v2", "v3"}}) {
    publish(next);
    run_ok({"rm", "-r", std::string("..") + old}, in_volume);
    attached(daemon, target, next);
    detached(daemon, old);
  }
  CHECK(daemon.status().config_errors.empty());
}

TEST_CASE("a file added to a folder of policies is a reload", "[reload]") {
  if (!require_runtime()) return;
  const TempDir folder;
  const std::string config = folder.shared_folder("config");
  Target target;
  write_text(config + "/10-sinks.yaml", policy_file(""));
  const SpawnOptions spawn{.environment = {{"TMPDIR", target.tmpdir()},
                                           {"TRACES", folder / "traces"},
                                           {"EVENTPIPED_STATE_DIRECTORY", folder / "state"}}};
  Subprocess daemon({eventpiped_path(), "run", "-c", config}, spawn);
  REQUIRE(wait_until([&] { return eventpiped({"status", "-c", config}, spawn).status == 0; }));
  write_text(config + "/20-app.yml", "policies:\n" + numbers_policy("app"));
  target.wait_enabled();
  REQUIRE(unlink((config + "/20-app.yml").c_str()) == 0);
  target.wait_enabled(false);

  // An edit that was refused for another file's sake takes effect once that file has gone.
  const auto status_says = [&](std::string_view text) {
    return contains(eventpiped({"status", "-c", config}, spawn).output, text);
  };
  write_text(config + "/30-huge.yaml", std::string(2 << 20, '#'));
  REQUIRE(wait_until([&] { return status_says("30-huge.yaml"); }));
  write_text(config + "/20-app.yml", "policies:\n" + numbers_policy("app"));
  REQUIRE(wait_until([&] { return occurrences(daemon.errors(), "was refused") >= 2; }));
  REQUIRE(unlink((config + "/30-huge.yaml").c_str()) == 0);
  target.wait_enabled();
}

TEST_CASE("a reload that looks in fewer places says that known processes stay", "[reload]") {
  const Daemon daemon(policy_file(""));
  const Outcome narrowed = daemon.reload(policy_file("", "", "discovery: {directories: ['${FOLDER}']}\n"));
  CHECK(narrowed.status == 0);
  CHECK_CONTAINS(daemon.log(), "stay traced");
}

TEST_CASE("a bad file leaves the running policies in force, and every error is told", "[reload]") {
  if (!require_runtime()) return;
  const std::string good = policy_file(numbers_policy("one"));
  Daemon daemon(good);
  Target target({.tmpdir = daemon.tmpdir()});
  const auto before = attached(daemon, target, "one");

  const Outcome refused =
      daemon.reload(policy_file(numbers_policy("one", "stakcs: true") + numbers_policy("two", "", "dsik")));
  CHECK(refused.status == 2);
  for (const auto& text :
       {said(refused), said(daemon.command({"check"})), daemon.status().json, daemon.log()}) {
    for (const char* part : {"policy.yaml:2", "stakcs", "stacks", "policy.yaml:3", "dsik"})
      CHECK_CONTAINS(text, part);
  }
  CHECK(daemon.status().config_errors.size() == 2);
  for (const char* broken : {"", "policies: [unclosed"}) CHECK(daemon.reload(broken).status == 2);
  REQUIRE(unlink(daemon.policy_path().c_str()) == 0);
  CHECK(daemon.command({"reload"}).status == 2);

  target.command("emit count=5");
  CHECK(daemon.wait_for_events("one", 5).started == before.started);
  CHECK(daemon.reload(good).status == 0);
  CHECK(daemon.status().config_errors.empty());
  CHECK(daemon.wait_for("one").started == before.started);
}

TEST_CASE("a file that was refused for a port in use is applied when it is saved again", "[reload]") {
  Daemon daemon("policies: {}\n");
  FileDescriptor taken = listen_tcp();
  const uint16_t port = local_port(taken);
  const std::string policy = fmt::format("policies: {{}}\nhttp: {{listen: '127.0.0.1:{}'}}\n", port);
  daemon.write_policy(policy);
  daemon.wait_for_log("was refused");
  taken = FileDescriptor();
  daemon.write_policy(policy);
  daemon.wait_for_log("reloaded");
  CHECK(http_get(port, "/healthz").status == 200);
}

TEST_CASE("discovery changes by reload", "[reload]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  Target in_folder;
  Target on_port({.environment = port_of(daemon), .wait_ready = false});
  const std::string discovery = fmt::format(
      "discovery: {{directories: ['{}'], listen: '${{FOLDER}}/port.sock'}}\n", in_folder.tmpdir());
  REQUIRE(daemon.reload(policy_file(numbers_policy("one"), "", discovery)).status == 0);
  attached(daemon, in_folder, "one");
  attached(daemon, on_port, "one");
}

}  // namespace ep::test
