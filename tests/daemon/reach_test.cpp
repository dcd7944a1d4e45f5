// Reaching the process.
#include <sys/stat.h>
#include <unistd.h>

#include "tests/daemon/helpers.hpp"
#include "tests/daemon/peers.hpp"

namespace ep::test {
namespace {

constexpr User app_user{12001, 12000}, daemon_user{12002, 12000};

std::string folder_of_length(const TempDir& parent, size_t length) {
  return parent.shared_folder(std::string(length - parent.path().size() - 1, 'x'));
}

}  // namespace

TEST_CASE("an app of another user is named, with its socket and both uids", "[reach]") {
  if (!require_runtime() || !require_root()) return;
  Daemon daemon(policy_file(numbers_policy("one")), {.user = daemon_user});
  const Target target({.tmpdir = daemon.tmpdir(), .user = app_user});
  daemon.wait_for_log("12001");
  for (const auto& text : {said(daemon.command({"ps"})), daemon.command({"status"}).output, daemon.log()}) {
    for (const auto& part : Arguments{target.socket_path(), "12001", "12002"}) CHECK_CONTAINS(text, part);
  }
  Target own({.tmpdir = daemon.tmpdir(), .user = daemon_user});
  attached(daemon, own, "one");
  CHECK(occurrences(daemon.log(), target.socket_path()) == 1);
}

TEST_CASE("the listener's mode and group let another user's app in; without them it is named", "[reach]") {
  if (!require_runtime() || !require_root()) return;
  Daemon daemon(policy_file(numbers_policy("one"), "", listening));
  Target target(
      {.tmpdir = daemon.tmpdir(), .environment = port_of(daemon), .user = app_user, .wait_ready = false});
  daemon.wait_for_log("12001");
  for (const auto& text : {said(daemon.command({"ps"})), daemon.command({"status"}).output, daemon.log()}) {
    for (const char* part : {"port.sock", "12001", "mode"}) CHECK_CONTAINS(text, part);
  }

  const char* shared = "discovery: {listen: {path: '${FOLDER}/port.sock', mode: '0660', group: 12000}}\n";
  REQUIRE(daemon.reload(policy_file(numbers_policy("one"), "", shared)).status == 0);
  attached(daemon, target, "one");
  CHECK(run_ok({"stat", "-c", "%a %g", daemon.folder() / "port.sock"}) == "660 12000\n");
}

TEST_CASE("apps that are all PID 1 and share a folder are told apart", "[reach]") {
  const int runtime = GENERATE(3, 10);
  CAPTURE(runtime);
  if (!require_runtime(runtime) || !require_namespaces()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  const AppOptions contained{.runtime = runtime,
                             .tmpdir = daemon.tmpdir(),
                             .launcher = {"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"}};
  Target first(contained);
  Target other(contained);
  const auto status = daemon.wait_for_status(
      [](const DaemonStatus& now) { return now.find("one", "streaming").size() == 2; });
  CHECK(status.recordings.at(0).instance != status.recordings.at(1).instance);
  first.wait_enabled();
  other.wait_enabled();
  first.command("emit count=5");
  other.command("emit count=5 start=10");
  finish(daemon);
  std::set<std::string> found;
  for (const auto& verdict : judge_all(daemon.files())) found.insert(numbers_in(verdict));
  CHECK(found == std::set<std::string>{"0-4", "10-14"});
}

TEST_CASE("discovery.host finds apps with a private TMPDIR and PID namespace, whatever the path's length",
          "[reach]") {
  if (!require_runtime() || !require_namespaces()) return;
  const Namespaces host;  // so that the daemon sees only this test's processes
  Daemon daemon(policy_file(numbers_policy("one"), "", "discovery: {host: true}\n"),
                {.launcher = host.enter()});
  const TempDir folder;
  const Arguments container = host.enter({"unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
                                          R"(mount -t tmpfs none "$TMPDIR" && exec "$@")", "sh"});
  Target plain({.launcher = container});
  Target deep(
      {.tmpdir = folder_of_length(folder, 70), .launcher = container});  // too long after /proc/PID/root
  Target neighbour({.launcher = host.enter()});
  for (Target* target : {&plain, &deep, &neighbour}) target->wait_enabled();
  plain.command("emit start=1");
  deep.command("emit start=2");
  neighbour.command("emit start=3");
  finish(daemon);
  CHECK(daemon.files().size() == 3);
  CHECK(numbers_in(judge_policy(daemon, "one")) == "1-3");
}

TEST_CASE("dead sockets cost nothing and are left alone", "[reach]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")), {.start = false});
  const auto dead = [&](int i) {
    return fmt::format("{}/dotnet-diagnostic-{}-1-socket", daemon.tmpdir(), 5000000 + i);
  };
  for (int i = 0; i < 500; ++i) listen_unix(dead(i));
  daemon.start();
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");

  // Dead sockets are given up, so what follows is silence.
  const auto wakeups = [&] { return process_figure(daemon.pid(), "voluntary_ctxt_switches"); };
  CHECK(wait_until([&] {
    const int64_t before = wakeups();
    sleep_for(second);
    return wakeups() - before < 20;
  }));
  CHECK(daemon.status().recordings.size() == 1);
  INFO(daemon.log());
  CHECK(lines_of(daemon.log()).size() < 10);
  CHECK(lines_of(said(daemon.command({"ps"}))).size() < 10);
  finish(daemon);
  for (int i = 0; i < 500; ++i) REQUIRE(exists(dead(i)));
}

TEST_CASE("a socket whose name the runtime cut short is used; where none is left the limit is named",
          "[reach]") {
  if (!require_runtime()) return;
  const TempDir folder;
  {
    Daemon daemon(policy_file(numbers_policy("one")), {.tmpdir = folder_of_length(folder, 80)});
    Target target({.tmpdir = daemon.tmpdir()});
    REQUIRE(!target.socket_path().ends_with("-socket"));
    attached(daemon, target, "one");
  }
  Daemon daemon(policy_file(numbers_policy("one")), {.tmpdir = folder_of_length(folder, 110)});
  const Target target({.tmpdir = daemon.tmpdir()});
  CHECK_CONTAINS(said(daemon.command({"ps"})), "107");
  CHECK_CONTAINS(daemon.log(), "107");
}

TEST_CASE("a folder that appears later, or is made anew, is watched", "[reach]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one"), "", "discovery: {directories: ['${FOLDER}/later']}\n"));
  for (int round = 0; round < 2; ++round) {
    Target target({.tmpdir = daemon.folder().shared_folder("later")});
    attached(daemon, target, "one");
    target.exit();
    run_ok({"rm", "-r", target.tmpdir()});
  }
}

TEST_CASE("a folder that is made anew under a living app is watched", "[reach]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  Target holder({.tmpdir = daemon.tmpdir()});
  attached(daemon, holder, "one");
  run_ok({"rm", "-r", daemon.tmpdir()});
  run_ok({"mkdir", daemon.tmpdir()});
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  CHECK(daemon.status().find("one", "streaming").size() == 2);
}

TEST_CASE("an app that dies just after greeting the listener is forgotten", "[reach]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one"), "", listening));
  REQUIRE(::kill(daemon.pid(), SIGSTOP) == 0);
  Target target({.environment = port_of(daemon, "nosuspend")});
  target.kill();
  REQUIRE(::kill(daemon.pid(), SIGCONT) == 0);
  sleep_for(2 * second);  // the time that it is given to answer
  CHECK(wait_until([&] { return !contains(daemon.command({"status"}).output, "cannot reach"); }));
}

TEST_CASE("a dead listening socket is replaced; a live one or a file is refused", "[reach]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one"), "", listening));
  const std::string port = daemon.folder() / "port.sock";
  Target target({.environment = port_of(daemon)});
  const auto before = attached(daemon, target, "one");
  daemon.stop(SIGKILL);
  REQUIRE(exists(port));
  daemon.start();
  CHECK(attached(daemon, target, "one").instance == before.instance);
  finish(daemon);

  unlink(port.c_str());
  const FileDescriptor live = listen_unix(port);
  daemon.spawn();
  CHECK(daemon.process().wait() == 1);
  CHECK_CONTAINS(daemon.log(), port);
  CHECK_CONTAINS(daemon.log(), "live socket");
  CHECK(connect_unix(port));

  unlink(port.c_str());
  write_text(port, "precious");
  daemon.spawn();
  CHECK(daemon.process().wait() == 1);
  CHECK_CONTAINS(daemon.log(), "not a socket");
  CHECK(read_text(port) == "precious");
}

TEST_CASE("an app seen through both the folder and the listener is traced once, from its first event",
          "[reach]") {
  const int runtime = GENERATE(6, 8, 9, 10, 11);
  CAPTURE(runtime);
  if (!require_runtime(runtime)) return;
  Daemon daemon(policy_file(numbers_policy("one", "stacks: true, match: {name: Target}"), "", listening));
  Target target({.runtime = runtime,
                 .tmpdir = daemon.tmpdir(),
                 .environment = port_of(daemon),
                 .arguments = {"emit count=10"}});
  CHECK(target.answer() == "10");
  daemon.wait_for_events("one", 10);
  CHECK(daemon.status().recordings.size() == 1);
  finish(daemon);
  REQUIRE(daemon.files().size() == 1);
  CHECK_CONTAINS(daemon.files().at(0), "/Target-");
  const Verdict verdict = judge_policy(daemon, "one");
  CHECK(numbers_in(verdict) == "0-9");
  CHECK(verdict.methods.contains("Target.Numbers.Early"));
}

TEST_CASE("a socket that misbehaves harms neither the daemon nor other apps", "[reach]") {
  const Fault fault =
      GENERATE(Fault::never_answers, Fault::answers_garbage, Fault::hangs_up, Fault::streams_garbage);
  CAPTURE(static_cast<int>(fault));
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  const Server faulty = faulty_runtime(daemon.tmpdir(), fault);
  REQUIRE(wait_until([&] { return faulty.connections() > 0; }));
  if (fault == Fault::streams_garbage) CHECK(!daemon.wait_for("one", "failed").warnings.empty());
  Target target({.tmpdir = daemon.tmpdir()});
  attached(daemon, target, "one");
  target.command("emit count=5");
  finish(daemon);
  CHECK(faulty.connections() < 100);
  CHECK(numbers_in(judge_policy(daemon, "one")) == "0-4");
}

TEST_CASE("a suspended app with an executable of its own is matched by its arguments", "[reach]") {
  if (!require_runtime() || !require_tool("dotnet-trace")) return;
  Daemon daemon(policy_file(
      "  start: {match: {command_line: '*--version'}, presets: [startup], sinks: [disk]}\n", "", listening));
  Environment environment = port_of(daemon);
  environment.insert(
      {{"TMPDIR", daemon.tmpdir()}, {"DOTNET_ROOT", parent_directory(target_command_line().front())}});
  run_ok({"dotnet-trace", "--version"}, {.environment = environment});
  finish(daemon);
  // The runtime says who it is only at its start.
  CHECK(judge_policy(daemon, "start").count("Microsoft-Windows-DotNETRuntime", 187) == 1);
}

TEST_CASE("an app that has connected does not hide an unreachable one of the same pid", "[reach]") {
  if (!require_runtime() || !require_root() || !require_namespaces()) return;
  const char* open_to_all = "discovery: {listen: {path: '${FOLDER}/port.sock', mode: '0666'}}\n";
  const Daemon daemon(policy_file(numbers_policy("one"), "", open_to_all), {.user = daemon_user});
  const Arguments as_pid_1{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"};
  const Target shut({.tmpdir = daemon.tmpdir(), .launcher = as_pid_1});
  const Target connected({.tmpdir = daemon.tmpdir(), .environment = port_of(daemon), .launcher = as_pid_1});
  daemon.wait_for("one");
  REQUIRE(wait_until([&] { return occurrences(daemon.log(), "cannot reach pid 1") == 2; }));
  CHECK(occurrences(daemon.command({"status"}).output, "permission denied") == 1);
}

}  // namespace ep::test
